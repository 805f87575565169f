from tests.support.provider import Say

OFF = {"X-Loop-Capture": "off"}
ONE = {"X-Loop-Conversation-Id": "one"}
HOOKED = {"names": False, "hook": "tests.capturing.hooks:on_cue"}
EMAIL, PASSWORD, GREETING = "nia.okafor@example.org", "juniper-canoe-41", "Hello! How can I help?"


def turns(*texts):
    return [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(texts)]


def on_posts(hosted, handler):
    hosted.handler = lambda request: handler(request) if request.method == "POST" else None


def answering(body):
    said = body["messages"][-1]["content"]
    return Say(GREETING if said == "Hi" else f"I have noted your {len(said)} letters.")


class App:
    """A chat app that sends no id, and only the last `window` messages."""

    def __init__(self, gateway, window=99):
        self.gateway, self.window, self.history = gateway, window, []

    def say(self, text, headers=None):
        self.history.append({"role": "user", "content": text})
        reply = self.gateway.chat(self.history[-self.window :], headers=headers)
        self.history.append(reply.json()["choices"][0]["message"])
        return reply
