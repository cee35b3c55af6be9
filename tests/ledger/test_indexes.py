from django.apps import apps
from django.db.models import BinaryField, CharField, JSONField, TextField

# PostgreSQL refuses a row of over 2,704 bytes in an index, and a character can take four.
MOST_CHARACTERS = 670


def indexed(meta):
    yield from ([field.name] for field in meta.fields if field.unique or field.db_index)
    yield from meta.unique_together
    yield from (getattr(each, "fields", ()) for each in (*meta.indexes, *meta.constraints))


def characters(field):
    if isinstance(field, CharField | TextField | BinaryField | JSONField):
        return field.max_length or float("inf")
    return 2


def test_no_value_is_too_long_for_its_index():
    sizes = {
        (model.__name__, *names): sum(characters(model._meta.get_field(n)) for n in names)
        for app in ("ledger", "workers", "console")
        for model in apps.get_app_config(app).get_models()
        for names in indexed(model._meta)
    }
    assert ("Gate", "digest") in sizes
    assert {index: size for index, size in sizes.items() if size > MOST_CHARACTERS} == {}
