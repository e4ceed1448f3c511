from paleoml.validation.rules import Between, Checked


def check(data):
    yield Checked("teeth", data, [Between("length", low=0, remedy="Measure it again.")])
