"""JSON and dicts. Text goes through dicts both ways, so each kind of field has one reader and one writer."""
