"""A help desk's traffic: customers who are locked out, and a model that calls a tool with their details."""

import json
import random
from typing import Any, NamedTuple

from faker import Faker

SYSTEM = "You unlock accounts."
TOOL = "unlock"
_FIELDS = ("name", "email", "password")
_PARAMETERS = {"properties": {field: {} for field in _FIELDS}, "required": list(_FIELDS)}
TOOLS = [{"type": "function", "function": {"name": TOOL, "parameters": _PARAMETERS}}]

_TROUBLES = (
    "I'm locked out since ticket {n}.",
    "Sign-in gives error {n}.",
    "My account is frozen, case {n}.",
    "The app stops at code {n}.",
    "Please unlock me, ref {n}.",
)
_NAMES = ("I'm {}.", "My name is {}.", "This is {}.", "Name: {}.")
_EMAILS = ("My email is {}.", "I signed up with {}.", "Email: {}", "Reach me at {}.")
_PASSWORDS = ("My password is {}", "Password: {}", "The password was {}", "I use the password {}")


class Customer(NamedTuple):
    name: str
    email: str
    password: str


class Ticket(NamedTuple):
    customer: Customer
    said: str

    @property
    def request(self) -> dict[str, Any]:
        messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": self.said}]
        return {"messages": messages, "tools": TOOLS}

    @property
    def answer(self) -> dict[str, Any]:
        function = {"name": TOOL, "arguments": json.dumps(self.customer._asdict())}
        return {"content": "", "tool_calls": [{"function": function}]}


class Desk:
    def __init__(self, seed: int) -> None:
        self.chance, self._fake = random.Random(seed), Faker("en_US")
        self._fake.seed_instance(seed)

    def customer(self) -> Customer:
        fake = self._fake
        password = fake.word().capitalize() + fake.word() + str(self.chance.randrange(10, 100))
        return Customer(f"{fake.first_name()} {fake.last_name()}", fake.unique.free_email(), password)

    def ticket(self, customer: Customer | None = None, *, tells: int = 3) -> Ticket:
        """It gives the first `tells` of the customer's details, in any order."""
        customer, choice = customer or self.customer(), self.chance.choice
        forms = (_NAMES, _EMAILS, _PASSWORDS)[:tells]
        details = [choice(its).format(value) for its, value in zip(forms, customer, strict=False)]
        self.chance.shuffle(details)
        trouble = choice(_TROUBLES).format(n=self.chance.randrange(100, 1000))
        return Ticket(customer, "\n".join([trouble, *details]))
