"""Changing the values in YAML text by splicing, so that all else stays as it was typed.

Values are what `parse_yaml` gives: lists, mappings, None and text.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import count
from typing import Any, NamedTuple

import yaml

from hullsight.core.errors import InputError
from hullsight.util.settings import parse_yaml

_MAX_PASSES = 500
_BARE = re.compile(r"(?!(?:null|Null|NULL)$)-?\w(?:[\w .-]*\w)?")


@dataclass
class _Node:
    """Unlike PyYAML's nodes, an alias is a node of its own, with its place in the text."""

    event: Any
    start: int
    end: int
    children: list["_Node"] = field(default_factory=list)

    @property
    def is_alias(self) -> bool:
        return isinstance(self.event, yaml.AliasEvent)

    @property
    def is_block(self) -> bool:
        return isinstance(self.event, yaml.CollectionStartEvent) and not self.event.flow_style

    @property
    def anchor(self) -> str | None:
        return None if self.is_alias else self.event.anchor

    def walk(self) -> Iterator["_Node"]:
        yield self
        for child in self.children:
            yield from child.walk()


class _Splice(NamedTuple):
    start: int
    end: int
    text: str = ""


def edited(text: str, wanted: Any, name: str) -> str:
    """`text`, changed until it reads as `wanted`. No comment is lost.

    An alias that would follow a change is given the old value.
    """
    for _ in range(_MAX_PASSES):
        present = parse_yaml(text, name)
        if is_same(present, wanted):
            return text
        document = _Document(text)
        text = document.spliced(list(document.changes(document.root, present, wanted)))
        if text == document.text:
            break
    raise InputError(f"{name}: its layout is too intricate to change from here; edit it by hand")


def is_same(one: Any, other: Any) -> bool:
    """An empty entry is the same as none."""
    return bool(_pruned(one) == _pruned(other))


def _pruned(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: kept for key, one in value.items() if (kept := _pruned(one))} or None
    return [_pruned(one) for one in value] if isinstance(value, list) else value


class _Document:
    def __init__(self, text: str) -> None:
        self.text = text
        events = yaml.parse(text, yaml.BaseLoader)
        self.root = _tree(next(one for one in events if isinstance(one, yaml.NodeEvent)), events)
        self._nodes = list(self.root.walk())
        # Where each line's comment starts. A `#` inside a value starts none.
        blanked = list(text)
        for node in self._nodes:
            if isinstance(node.event, yaml.ScalarEvent):
                blanked[node.start : node.end] = "_" * (node.end - node.start)
        self._comments = list(re.finditer(r"(?<!\S)#.*", "".join(blanked)))

    def changes(
        self, node: _Node, old: Any, new: Any, key: _Node | None = None
    ) -> Iterator[_Splice]:
        """`key` is the node's own, if it is in a block mapping."""
        if is_same(old, new):
            return
        if node.children and isinstance(old, dict) and isinstance(new, dict):
            yield from self._mapping_changes(node, old, new, key)
        elif node.is_block and isinstance(old, list) and isinstance(new, list) and new:
            yield from self._sequence_changes(node, old, new)
        else:
            yield self._replacement(node, new, key)

    def spliced(self, splices: list[_Splice]) -> str:
        """Those that touch an earlier one wait for the next pass."""
        text, limit = self.text, len(self.text) + 1
        for start, end, new in sorted(self._orphans(splices) or splices, reverse=True):
            if end >= limit:
                continue
            kept = [one[0] for one in self._comments if start <= one.start() < end]
            line = self._line_start(start)
            indent = re.split(r"[^ ]", self.text[line:], maxsplit=1)[0]
            above = "".join(f"{indent}{comment}\n" for comment in kept if comment not in new)
            text = text[:line] + above + text[line:start] + new + text[end:]
            limit = line if above else start
        return text

    def _orphans(self, splices: list[_Splice]) -> list[_Splice]:
        """The aliases of the anchors that `splices` would remove, each given its value."""
        lost = {
            node.anchor: node
            for start, end, new in splices
            for node in self._nodes
            if node.anchor and start <= node.start < end and f"&{node.anchor}" not in new.split()
        }
        return [
            _Splice(node.start, node.end, _flow(self._value(node)))
            for node in self._nodes
            if node.is_alias and node.event.anchor in lost
        ]

    def _value(self, node: _Node) -> Any:
        if node.is_alias:
            return self._value(next(one for one in self._nodes if one.anchor == node.event.anchor))
        if isinstance(node.event, yaml.ScalarEvent):
            return node.event.value or None
        values = [self._value(child) for child in node.children]
        is_mapping = isinstance(node.event, yaml.MappingStartEvent)
        return dict(zip(values[::2], values[1::2], strict=True)) if is_mapping else values

    def _mapping_changes(
        self, node: _Node, old: dict[str, Any], new: dict[str, Any], own_key: _Node | None
    ) -> Iterator[_Splice]:
        entries = list(zip(node.children[::2], node.children[1::2], strict=True))
        own = {self._value(key): (key, value) for key, value in entries}
        changed = [name for name in {**old, **new} if not is_same(old.get(name), new.get(name))]
        added = {name: new[name] for name in changed if name not in old}
        removed = [name for name in changed if name not in new]
        for name in (name for name in changed if name in old and name in new):
            key, value = own[name]
            yield from self.changes(value, old[name], new[name], key if node.is_block else None)
        renamed = [(a, b) for a in removed for b in added if is_same(old[a], added[b])]
        if renamed:
            key, _ = own[renamed[0][0]]
            yield _Splice(key.start, key.end, _flow(renamed[0][1]))
        elif added and node.is_block:
            end = self._line_end(node.end)
            yield _Splice(end, end, _block(added, self._column(node.children[0].start)))
        elif added:
            end = node.children[-1].end
            yield _Splice(end, end, f", {_flow(added)[1:-1]}")
        elif removed and len(own) == 1:
            yield self._replacement(node, new, own_key)
        elif removed:
            spans = [(key.start, value.end) for key, value in entries]
            yield self._removal(spans, list(own).index(removed[0]), node.is_block)

    def _sequence_changes(self, node: _Node, old: list[Any], new: list[Any]) -> Iterator[_Splice]:
        if len(old) == len(new):
            for child, before, after in zip(node.children, old, new, strict=True):
                yield from self.changes(child, before, after)
            return
        matcher = SequenceMatcher(None, [*map(_flow, old)], [*map(_flow, new)], autojunk=False)
        spans = [(self._dash(one.start), one.end) for one in node.children]
        for _, first, last, new_first, new_last in matcher.get_opcodes():
            gain = (new_last - new_first) - (last - first)
            if gain < 0 and len(new) < len(old):
                yield self._removal(spans, last - 1, is_block=True)
                return
            if gain > 0 and len(new) > len(old):
                indent = self._column(spans[0][0])
                lines = _block(new[new_last - gain : new_last], indent)
                if last:
                    end = self._line_end(spans[last - 1][1])
                    yield _Splice(end, end, lines)
                else:
                    yield _Splice(spans[0][0], spans[0][0], f"{lines.lstrip()}\n{' ' * indent}")
                return

    def _removal(self, spans: list[tuple[int, int]], index: int, is_block: bool) -> _Splice:
        start, end = spans[index]
        if is_block and not self.text[self._line_start(start) : start].strip():
            rest = self.text[end : self._line_end(end)].lstrip()
            if rest:
                return _Splice(start, self._line_end(end), rest)
            return _Splice(self._line_start(start), min(self._line_end(end) + 1, len(self.text)))
        if index + 1 < len(spans):
            return _Splice(start, spans[index + 1][0])
        return _Splice(spans[index - 1][1], end)

    def _replacement(self, node: _Node, new: Any, key: _Node | None) -> _Splice:
        anchor = f" &{node.anchor}" if node.anchor else ""
        if key is None:
            space = " " if node.start == node.end else ""
            return _Splice(node.start, node.end, space + f"{anchor} {_flow(new)}".lstrip())
        start = self.text.index(":", key.end) + 1
        if not _is_nested(new):
            return _Splice(start, node.end, f"{anchor} {_flow(new)}")
        end = self._line_end(node.end)
        lines = _block(new, self._column(key.start) + 2)
        return _Splice(start, end, anchor + self.text[node.end : end] + lines)

    def _dash(self, index: int) -> int:
        """Of the sequence's item that starts at `index`."""
        dashes = (at for at in count(index - 1, -1) if self.text[at] == "-")
        return next(
            at for at in dashes if not any(c.start() <= at < c.end() for c in self._comments)
        )

    def _line_start(self, index: int) -> int:
        return self.text.rfind("\n", 0, index) + 1

    def _line_end(self, index: int) -> int:
        """A block scalar ends after its line's break."""
        index -= self.text[index - 1] == "\n"
        return found if (found := self.text.find("\n", index)) >= 0 else len(self.text)

    def _column(self, index: int) -> int:
        return index - self._line_start(index)


def _tree(event: Any, events: Iterator[Any]) -> _Node:
    node = _Node(event, event.start_mark.index, event.end_mark.index)
    if isinstance(event, yaml.CollectionStartEvent):
        while not isinstance(inner := next(events), yaml.CollectionEndEvent):
            node.children.append(_tree(inner, events))
        assert inner.end_mark
        # A block's own end lies past the comments that follow it.
        node.end = node.children[-1].end if node.is_block else inner.end_mark.index
    return node


def _is_nested(value: Any) -> bool:
    """Whether it reads better on several lines. A list of points does not."""
    if isinstance(value, dict):
        return any(isinstance(one, dict | list) for one in value.values())
    return isinstance(value, list) and any(isinstance(one, dict) for one in value)


def _block(value: dict[str, Any] | list[Any], indent: int) -> str:
    """Each line follows its break."""
    start = "\n" + " " * indent
    if isinstance(value, list):
        return "".join(f"{start}- {_flow(one)}" for one in value)
    return "".join(
        f"{start}{_flow(key)}:" + (_block(one, indent + 2) if _is_nested(one) else f" {_flow(one)}")
        for key, one in value.items()
    )


def _flow(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(key)}: {_flow(one)}" for key, one in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_flow, value))}]"
    return value if value and _BARE.fullmatch(value) else json.dumps(value, ensure_ascii=False)
