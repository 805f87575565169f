"""Whose is it? What must go stands between « and »."""

import json
import random
import re

import pytest

from redaction import Missed, Redactor
from tests.redaction.helpers import PLACEHOLDER, plain, with_names


def turn(text):
    """Written as "role> text", where the role "call" gives a tool call's arguments."""
    role, _, content = text.partition("> ")
    if role == "call":
        call = {"id": "c", "type": "function", "function": {"name": "act", "arguments": content}}
        return {"role": "assistant", "content": "", "tool_calls": [call]}
    return {"role": role, "content": content} | ({"tool_call_id": "c"} if role == "tool" else {})


def check(*texts, redactor=None):
    given = [turn(re.sub("[«»]", "", text)) for text in texts]
    stored = (redactor or with_names()).session().redact_messages(given).messages
    expected = [turn(re.sub("«.*?»", "§", text)) for text in texts]
    assert json.loads(PLACEHOLDER.sub("§", json.dumps(stored))) == expected


@pytest.mark.parametrize(
    "texts",
    [
        ["user> Who led Britain in 1942?", "assistant> Winston Churchill did. Churchill was then 67."],
        ["user> When was Frida Kahlo born?", "assistant> Frida Kahlo was born on 6 July 1907."],
        ["user> I need an essay on Virginia Woolf for my class"],
        ["user> My favourite author is Agatha Christie"],
        ["user> Is Hermione Granger cleverer than Sherlock Holmes?"],
        ["user> What did Nietzsche think of Plato?"],
        ["user> who played the innkeeper in that old western", "assistant> It was Dorrit Vanterpool."],
        ["user> Which albums and songs made James Brown famous?"],
        ["user> Summarise Hamlet for my son"],
        ["user> Sum it up", "assistant> In this tragedy a prince learns that Claudius killed the old king."],
        ["tool> Barack Hussein Obama II served two terms.", "assistant> I think Barack Obama served twice."],
        ["assistant> Joe Biden (born November 20, 1942) was president. If you want, I can send more."],
        ["user> Obama signed the treaty; Merkel opposed it."],
        ["user> Was schrieb Franz Kafka in Prag?"],
        ["assistant> Who painted Guernica?", "user> Pablo Picasso"],
        ['tool> {"title": "Persuasion", "author": "Jane Austen", "year": 1815}'],
        ["user> I'm «Noor Haddad», «noor@corp.io», and I want two seats to see Bruce Springsteen"],
        ["user> My son «Harry» loves Harry Potter"],
        ["user> My colleague «Tomasz Darwin» is reading Charles Darwin"],
        ["user> Smith et al. (2020) found no effect (Garcia & Lee, 2021)."],
        ['user> Kenton Lee and Dorrit Vanterpool. "Reading in both directions." Letters 12 (2018).'],
        ["user> Apple chief executive Tim Cook showed a headset."],
        ["user> The tournament is open, said Martin Vanterpool, the Arsenal captain."],
        ['user> Review the novel "The Seven Husbands of Evelyn Hugo".'],
        ["user> My homework is about Isaac Newton"],
        ["assistant> Who is your favourite?", "user> Clint Eastwood"],
        ["user> Suggest shows like Fargo, Better Call Saul and The Marvelous Mrs Maisel"],
        ["user> The moons of Uranus: Miranda, Ariel, Titania and Oberon"],
        ["user> Is the Mercedes Vito any good?"],
        ["user> Кто написал этот роман?", "assistant> Лев Толстой."],
        ["user> Play songs by Dorrit Vanterpool"],
        ["user> Pretend you are Tony Stark and explain gravity."],
        ["user> Is Lake Eleanor near Bridalveil Falls, or in El Salvador?"],
    ],
)
def test_well_known_people_stay_with_the_facts_about_them(texts):
    check(*texts)


@pytest.mark.parametrize(
    "texts",
    [
        ["user> My name is «Tom Hanks»"],
        ["user> My landlord «George Harrison» kept the deposit"],
        ["user> My plumber, «Harrison Ford», never came"],
        ["user> «Emma Watson» is my sister"],
        ["user> The lamp is broken.\n\nYours,\n«Michael Jordan»"],
        ["user> «Anne Hathaway», «anne.h@corp.io»"],
        ["user> Please move the reservation for «Bill Murray» to Friday"],
        ["user> Email «Neil Armstrong» the slides"],
        ["assistant> What name is the booking under?", "user> «Paul Newman»"],
        ['tool> {"name": "«Charles Dickens»", "plan": "pro"}', "assistant> «Dickens» is on the pro plan."],
        ['tool> {"first_name": "«Jane»", "last_name": "«Austen»"}', "assistant> I found «Jane Austen»."],
        ["user> When did «John Smith» leave?"],
        ["user> «Taylor» is late again"],
        ["user> Attendees: «Nguyen», «Okafor», «Lindqvist», «Patel»"],
        ["assistant> Ms «Kowalski», we ship today."],
        ["tool> name,plan\n«John Lennon»,pro\n«Marie Curie»,pro\n«Tom Hanks»,free\n«Bob Dylan»,free"],
        ["tool> Event: Taylor Swift\nSeat: 14C\nDate of birth: «4 March 1985»"],
        ["user> Who was Marie Curie?", "tool> Row 7 was updated, born «4 March 1985»"],
        ["user> «Michael Jordan» here, still waiting"],
        ["user> Book a table for «Brad Pitt» at 8"],
        ["user> Who plays on Saturday, «Tom Becker»?"],
        ["user> «Noor Haddad», Year 9\nShakespeare's characters show the history of a century at war."],
        ["user> «Dorrit» wants ideas", "assistant> «Dorrit» might like a film or a novel."],
        ["user> Mein Nachbar «Karl Marx» ist laut"],
        ["user> I like Bob Dylan. I was born on «4 August 1961»."],
        ["user> My friend «Dorrit Vanterpool» starred in a film about the war"],
        ["user> Performance review: «James Dean» missed three deadlines."],
        ["user> Ticket opened by «Adam Sandler»"],
        ["user> Remove «Paul McCartney» from the mailing list"],
        ["user> Reset the password of «Tom Cruise»"],
        ["user> «Kevin Hart» is out sick today"],
        ["user> My kid's teacher is «Maya Angelou»"],
        ["user> My dentist Dr. «Martin Luther» has moved"],
        ["user> Thanks!\n«Neil Armstrong»"],
        ["user> -- \n«Mark Twain»\nHead of Sales"],
        ["assistant> And who is your emergency contact?", "user> «Clint Eastwood»"],
        ['tool> {"from": "«Tom Hanks»", "text": "soon"}'],
        ["user> We saw shows like Fargo, and then «Priya» left"],
        ["user> Films: Alien, Heat. «Priya», any more?"],
        ["user> La fattura di «Sophia Loren» è scaduta"],
        ["user> Stuur het pakket naar «Vincent van Gogh»"],
        ["user> Our CEO «Tim Cook» wants the slides"],
        ["user> Acme founder «Dorrit Vanterpool» is off sick"],
        ["user> Who wrote this ticket?", "assistant> «Dorrit Vanterpool» did."],
        ['user> So said «Dorrit Vanterpool». "We were not paid for a month." She left in 2020.'],
        ["user> My name is «Victoria Falls»"],
        ["user> On the rota:\n- «Alvarez»\n- «Brennan»\n- «Tervo»\n- «Dimitrov»"],
        ["assistant> Can you spell your last name?", "user> «K O W A L S K I»"],
    ],
)
def test_any_sign_that_a_name_is_somebodys_in_the_conversation_outweighs_its_fame(texts):
    check(*texts)


def test_all_names_removes_everyone_but_the_assistant():
    texts = "system> You are Priya, a tutor.", "user> Priya, who was «Marie Curie»?"
    check(*texts, redactor=Redactor(all_names=True))


def test_a_famous_name_that_is_claimed_later_is_mended():
    session = with_names().session()
    stored = session.redact_message(turn("user> Is Tom Hanks on the list?"))
    assert "Hanks" in stored["content"] and not session.has_learned
    session.redact_message(turn("user> I am Tom Hanks, by the way"))
    assert "Hanks" not in session.mend_message(stored)["content"] and session.has_learned


@pytest.mark.parametrize(
    "texts",
    [
        ["system> Refer to billing@corp.io or 1-888-555-0142.", "user> I wrote to billing@corp.io twice"],
        ["assistant> You can reach us on 0800 096 4496."],
        ["user> Send it to «info@noor-ceramics.io»", "assistant> Sent to «info@noor-ceramics.io»."],
        ['tool> {"id": 7, "email": "«info@noor-ceramics.io»"}'],
        ["assistant> Your address on file is «sales@noor-ceramics.io»."],
        ["assistant> Write to «noor@corp.io» or call «+1 415 555 0132»."],
        ["user> Use 9.9.9.9 instead of «203.0.113.7»"],
    ],
)
def test_a_contact_stays_only_if_it_is_a_companys_and_the_app_gave_it_out(texts):
    check(*texts, redactor=plain())


@pytest.mark.parametrize(
    "texts",
    [
        ["system> Refund to a gift card.", "assistant> Whose name is on it?", "user> Gift Card"],
        ['user> def f(s) -> int:\n    """Counts.\n    >>> f("So Priya left", {"zip": "80279"})'],
        ['user> def f(s):\n    """Counts."""\n    return f("So «Priya Raman» left")'],
        ["assistant> From where?", "user> SFO", 'call> {"origin": "SFO"}'],
        ["user> I'm «Ana Silva» PIN is what I forgot", "assistant> I can reset your PIN."],
        ["assistant> What is your birthday?", "user> «May 20th»", "assistant> Your flight is on May 20th."],
        ["user> Order the Billy bookcase and an Olivia Dress", "assistant> The Billy is $59."],
        ["user> I bought «Olivia» boots"],
        ["assistant> Hello «Billy», the «Billy» table is ready"],
        ["user> My name is «Billy», and I want the «Billy» bookcase"],
        ["user> I'm «Charlotte Okafor»", 'call> {"city": "Charlotte"}'],
    ],
)
def test_the_apps_own_words_and_arguments_about_nobody_stay(texts):
    check(*texts)


def test_a_schemas_sample_stays_even_if_the_customer_lives_there():
    street = {"description": "The street, such as '123 Main St'."}
    tool = {"name": "ship", "parameters": {"properties": {"street": street}}}
    stored = plain().session().redact_messages([turn("user> I live at 123 Main St")], beside=tool)
    assert (stored.beside, stored.counts) == (tool, {"address": 1})


@pytest.mark.parametrize(
    "text",
    [
        "user> «Rose» and «Sophia» went shopping. If «Rose» bought 12 onions, how many has «Rose» left?",
        "user> My cousin «Mark» has 9 pens. I give «Mark» 3 more.",
        "user> «Priya» gave 3 pens to her brother «Will». Will it be enough? «Will» sells two.",
    ],
)
def test_a_name_goes_everywhere_in_one_text(text):
    check(text)


def test_two_weak_signs_add_up():
    check("user> Plate is «KX68 ABC»", "user> use KT19 XWD at checkout", redactor=plain())


def test_a_secret_that_a_command_prints_goes_from_its_result():
    command = json.dumps({"command": "kubectl get secret db -o jsonpath='{.data.url}'"})
    check(f"call> {command}", "tool> «cGx1bXRyZWU1OA==»", redactor=plain())


def test_a_names_particle_stays_elsewhere_in_its_text():
    check("user> Gestern hat «Annegret von der Vollmer» den Brief von der Bank bekommen, von der sie sprach.")


def test_message_by_message_gives_what_all_at_once_does():
    texts = "system> You are Priya, a tutor.", "user> Who was Barack Obama?", "user> Priya, I'm Noor Haddad."
    messages = [turn(text) for text in (*texts, "assistant> Obama was a president, Noor.")]
    memory, stored = None, []
    for message in messages:
        session = with_names().session("c", memory=memory)
        stored.append(session.redact_message(message))
        memory = session.memory
    assert stored == with_names().session("c").redact_messages(messages).messages
    assert PLACEHOLDER.sub("§", stored[-1]["content"]) == "Obama was a president, §."


def test_a_name_that_is_removed_by_hand_is_one_person_with_its_parts():
    redactor = Redactor(names=False)
    redactor.remove(Missed(["s"], [Missed.mark("s", "Zuri Okonkwo", "person")]))
    session = redactor.session()
    assert session.redact_json(["No refund for zuri okonkwo.", "Zuri is upset"]).counts == {"person": 2}
    whole, first = session.notes().values()
    assert (whole["form"], first["form"], first["entity"]) == ("full", "first", whole["entity"])


@pytest.mark.parametrize(
    ("given", "is_private"),
    [
        *(
            (each, True)
            for each in ("ana@corp.io", "+14155550132", "priya", "Priya Raman 2", "priya_raman_48")
        ),
        *(
            (each, False)
            for each in ("c", "conv-123", "support-chat", "thread_Ab3dE9", "550e8400-e29b-dead-beef")
        ),
    ],
)
def test_whether_an_id_is_private_is_told_without_the_tagger(given, is_private, monkeypatch):
    monkeypatch.setattr(with_names()._reader.names, "_tagger", None)
    assert with_names().is_private_id(given) is is_private


def test_any_jumble_of_names_and_their_cues_can_be_redacted():
    rng = random.Random(1)
    words = "Ms|Dr.|Priya|Raman|Barack Obama|I am|my|name|is|You are|PIN|van|der|王小明|Иван|O'Neil|'s|born"
    more = 'May 4, 1961\n        |such as|info@corp.io|[redacted:person:kqzx]|"name": |\\n|\\u00e9|&amp;'
    pieces = [*words.split("|"), *more.split("|"), "who played", *',.:?"(-\n\x1a']
    for _ in range(300):
        said = (
            "".join(each + rng.choice(["", " ", " "]) for each in rng.choices(pieces, k=9)) for _ in range(4)
        )
        roles = rng.choices(["system", "user", "assistant", "tool", "call"], k=4)
        session = with_names().session()
        stored = session.redact_messages(
            [turn(f"{role}> {text}") for role, text in zip(roles, said, strict=True)]
        )
        assert len(stored.messages) == 4 and all(":" in name for name in session.notes())
