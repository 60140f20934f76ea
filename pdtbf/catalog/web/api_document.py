"""The OpenAPI document's refusals, and its public part laid out for the page that people read."""

from typing import Any, NamedTuple

Json = dict[str, Any]

_SCHEMAS = "#/components/schemas/"
_REFUSAL = {
    "title": "Refusal",
    "type": "object",
    "properties": {"detail": {"type": "string", "description": "What is wrong, as a sentence."}},
    "required": ["detail"],
}
_REFUSED = {"application/json": {"schema": {"$ref": f"{_SCHEMAS}Refusal"}}}
_NOT_FOUND = {"description": "The catalog has no such thing.", "content": _REFUSED}
_TOO_MANY = {
    "description": "A limit was reached. Retry-After says how many seconds to wait.",
    "headers": {"Retry-After": {"schema": {"type": "integer"}}},
    "content": _REFUSED,
}
_BOUNDS = {"minimum": "At least {:,.0f}.", "maximum": "At most {:,.0f}.", "maxLength": "At most {:,} characters."}
# Larger ones are only what a database column can hold.
_LARGEST_BOUND_SHOWN = 10**9


class Field(NamedTuple):
    name: str
    kind: str
    # The shape that `kind` names, if it is one.
    shape: str
    notes: str


class Shape(NamedTuple):
    title: str
    fields: list[Field]


class Route(NamedTuple):
    method: str
    path: str
    description: str
    takes: list[Field]
    # Each is named by its status.
    replies: list[Field]


def add_refusals(document: Json) -> Json:
    """FastAPI knows only what a route returns, and these are raised."""
    document["components"]["schemas"]["Refusal"] = _REFUSAL
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            replies = operation["responses"]
            # A worker that names no application of its own gets 409.
            if ("{" in path and "/internal/" not in path) or path.endswith("/snapshot"):
                replies["404"] = _NOT_FOUND
            # Forms are limited, and so are wrong admin keys.
            if path.startswith("/api/v1/admin/") or (method == "post" and _is_public(operation)):
                replies["429"] = _TOO_MANY
    return document


def public_part(document: Json) -> tuple[list[Route], dict[str, Shape]]:
    """The routes that need no key, and the shapes of their replies."""
    schemas = document["components"]["schemas"]
    routes = [
        _route(method, path, operation, schemas)
        for path, operations in document["paths"].items()
        for method, operation in operations.items()
        if _is_public(operation)
    ]
    shapes: dict[str, Shape] = {}
    mentioned = [reply for route in routes for reply in route.replies]
    for field in mentioned:
        if field.shape and field.shape not in shapes:
            schema = schemas[field.shape]
            fields = [_field(*each) for each in schema.get("properties", {}).items()] or [_field("value", schema)]
            shapes[field.shape] = Shape(_title(field.shape), fields)
            mentioned += fields
    return routes, shapes


def _is_public(operation: Json) -> bool:
    return "public" in operation.get("tags", ())


def _route(method: str, path: str, operation: Json, schemas: Json) -> Route:
    takes = [_field(each["name"], each["schema"], each["required"]) for each in operation.get("parameters", ())]
    if "requestBody" in operation:
        body = schemas[_field("", _json_of(operation["requestBody"])).shape]
        takes += [_field(name, schema, name in body["required"]) for name, schema in body["properties"].items()]
    replies = [
        _field(status, _json_of(reply))._replace(notes=reply["description"] if status in ("404", "429") else "")
        for status, reply in sorted(operation["responses"].items())
    ]
    return Route(method.upper(), path, operation.get("description", ""), takes, replies)


def _json_of(message: Json) -> Json:
    schema: Json = message["content"]["application/json"]["schema"]
    return schema


def _field(name: str, schema: Json, is_required: bool = False) -> Field:
    notes = ["Required." if is_required else "", schema.get("description", "")]
    notes += [
        text.format(schema[key]) for key, text in _BOUNDS.items() if 0 < schema.get(key, 0) < _LARGEST_BOUND_SHOWN
    ]
    if schema.get("default"):
        notes.append(f"The default is `{schema['default']}`.")
    return Field(name, *_kind(schema), " ".join(filter(None, notes)))


def _kind(schema: Json) -> tuple[str, str]:
    if "$ref" in schema:
        shape = schema["$ref"].removeprefix(_SCHEMAS)
        return _title(shape), shape
    if "anyOf" in schema:
        kinds, shapes = zip(*map(_kind, schema["anyOf"]), strict=True)
        return " or ".join(kinds), max(shapes)
    if schema.get("type") == "array":
        kind, shape = _kind(schema["items"])
        return f"list of {kind}", shape
    if values := schema.get("enum") or ([schema["const"]] if "const" in schema else None):
        return " | ".join(values), ""
    return schema.get("format") or schema.get("type", "anything"), ""


def _title(shape: str) -> str:
    """Pydantic spells Page[Offer] as Page_Offer_."""
    return shape.strip("_").replace("_", " of ")
