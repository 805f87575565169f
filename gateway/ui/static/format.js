// Numbers, times and names as the page words them.

export const number = (n) => n.toLocaleString("en");

export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

export const percent = (share) => `${Number((share * 100).toPrecision(3))}%`;

export const decimal = (n, places = 2) => n.toLocaleString("en", { maximumFractionDigits: places });

export const money = (dollars) =>
  `$${dollars < 1 ? dollars.toLocaleString("en", { maximumSignificantDigits: 2 }) : dollars.toFixed(2)}`;

export const sum = (numbers) => numbers.reduce((total, n) => total + (n ?? 0), 0);

/** `no_consent` reads "No consent". */
export const sentence = (name) => name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");

export function duration(seconds) {
  if (seconds < 90) return count(Math.round(seconds), "second");
  if (seconds < 5400) return count(Math.round(seconds / 60), "minute");
  if (seconds < 172800) return count(Math.round(seconds / 3600), "hour");
  return count(Math.round(seconds / 86400), "day");
}

export function moment(time) {
  const date = new Date(time);
  if (Number.isNaN(date.getTime())) return "";
  const parts = { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" };
  return date.toLocaleString(undefined, parts);
}
