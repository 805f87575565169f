"""A support agent's conversations, with tools whose schemas are strict. Everybody in them is made up."""

import json

from tests.datasets.support import calls, result, says, system, user

POLICY = """You are the assistant of Northwind Outfitters. Find the customer before you change an order.
Send damaged goods to 410 Harbor Street, Portland, OR 97204, and complaints to care@northwind-outfitters.com.
Our help line is +1 503 226 7100."""
CUSTOMERS = [
    ("Yusuf", "Rossi", "763 Broadway Avenue", "Philadelphia", "PA", 19122, "2156480193", "1984-03-14"),
    ("Priya", "Kowalski", "28 Cedar Lane", "Denver", "CO", 80203, "3038629941", "1991-11-02"),
]


def _tool(name, description, **properties):
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    return {
        "type": "function",
        "function": {"name": name, "description": description, "parameters": parameters},
    }


def _text(**rules):
    return {"type": "string", **rules}


TOOLS = [
    _tool(
        "find_user",
        "Finds a customer's id, such as 'sara_doe_496'. If not, write to ids@northwind-outfitters.com.",
        first_name=_text(pattern="^[A-Za-z]+$", description="Such as 'John'."),
        last_name=_text(),
        zip={"type": "integer", "minimum": 10000, "maximum": 99999},
        date_of_birth=_text(format="date"),
    ),
    _tool("get_user", "Gives a customer's record.", user_id=_text(pattern=r"^[a-z]+_[a-z]+_\d{4}$")),
    _tool(
        "notify",
        "Sends a message.",
        email=_text(format="email"),
        phone={"anyOf": [_text(pattern=r"^\+1\d{10}$"), {"type": "null"}]},
        account_number={"type": "integer"},
    ),
]


def conversation(first, last, street, town, state, postcode, phone, born):
    login, email = f"{first}_{last}_9620".lower(), f"{first}.{last}7301@fastmail.com".lower()
    address = {"address1": street, "city": town, "state": state, "zip": str(postcode)}
    record = {"name": {"first_name": first, "last_name": last}, "address": address, "email": email}
    spoken = f"({phone[:3]}) {phone[3:6]}-{phone[6:]}"
    return [
        system(POLICY),
        user(
            f"Hi, my name is {first} {last}, zip code {postcode}, date of birth {born}. "
            f"Where is order W{born[-2:]}8?"
        ),
        calls("find_user", {"first_name": first, "last_name": last, "zip": postcode, "date_of_birth": born}),
        result("find_user", json.dumps({"user_id": login})),
        calls("get_user", {"user_id": login}),
        result("get_user", record),
        says(f"Thanks, {first}. Your Fleece Jacket is on its way to {street}."),
        user(f"Please text me at {spoken} when it's out. Is care@northwind-outfitters.com read on Sundays?"),
        calls("notify", {"email": email, "phone": f"+1{phone}", "account_number": int(phone[1:])}),
        result("notify"),
        says(f"Done. I wrote to {email} and will text {spoken}. Our line, +1 503 226 7100, is open daily."),
    ]
