// Modal dialogs. Each is one form. Once it is sent nothing can call it back, so it can't be closed either.

import { Action } from "./action.js";
import { session } from "./api.js";
import { fill, h } from "./dom.js";
import { button, prose } from "./widgets.js";

/**
 * Stays open if `act` throws or gives false. The promise says whether it was carried out.
 * `more` are further buttons, which may use the same `action`.
 */
export function ask(title, body, submit, act, { doing = "Saving…", wide, more, action = new Action() } = {}) {
  const { promise, resolve } = Promise.withResolvers();
  const closed = new AbortController();
  const cancel = () => action.busy || dialog.close();
  const holdOpen = (event) => action.busy && event.preventDefault();

  async function onsubmit(event) {
    event.preventDefault();
    let done;
    await action.run(doing, async () => void (done = (await act()) !== false));
    if (done) dialog.close("done");
  }

  function onclose() {
    closed.abort();
    dialog.remove();
    resolve(dialog.returnValue === "done");
  }

  // A browser lets a page refuse `cancel` only once, so the key itself is stopped too.
  const onkeydown = (event) => event.key === "Escape" && holdOpen(event);
  fill(action.controls, body, h("div.actions.closing", more, button("Cancel", cancel), submit));
  fill(action.outcome);
  const dialog = h(
    wide ? "dialog.card.wide" : "dialog.card",
    { "aria-label": title, onclose, onkeydown, oncancel: holdOpen },
    h("form", { onsubmit }, h("h2", { dir: "auto" }, title), action.controls, action.outcome),
  );
  addEventListener("hashchange", cancel, { signal: closed.signal });
  session.addEventListener("close", () => dialog.close(), { signal: closed.signal });
  document.body.append(dialog);
  dialog.showModal();
  return promise;
}

export const primary = (label, attributes) => h("button.primary", attributes, label);
export const danger = (label, attributes) => h("button.danger", attributes, label);

/** For what can't be undone. Cancel comes first, so it has the focus. */
export const confirmed = (title, text, label, act = () => {}, doing = "Working…") =>
  ask(title, h("p", prose(text)), danger(label), act, { doing });
