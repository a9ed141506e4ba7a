class Violation(BaseException):
    """Not an Exception, so that no handler of the product can swallow it."""

    def __init__(self, rule, text):
        super().__init__(f"{rule}: {text}")
        self.rule = rule


def label(thing):
    return f"{thing.type} {thing.name} ({thing.id})"
