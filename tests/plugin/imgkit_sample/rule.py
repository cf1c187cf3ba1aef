from imgkit.plugin import Request, Rule, read
from imgkit_sample import facts


def judge(image, settings):
    if settings.values.get("debug") == "1":
        yield RULE.fault(settings.path, f"has debug=1, in an image for {image.stack.platform}", "Set debug=0.")


RULE = Rule("debug-left-on", judge, lambda known: Request(read(facts.settings, "/etc/acme.conf")))
