"""Terrains by name, or from a TOML file of built-in obstacles and free boxes."""

import dataclasses
import os
from collections import Counter
from pathlib import Path
from typing import Any

from darl_jax.config.settings import TerrainName
from darl_jax.config.validation import Text, parse_float, parse_int, read_toml, resolve_keys, validate
from darl_jax.errors import InputError, resolve_choice
from darl_jax.terrain.boxes import LANE_SPAN, PADDING_DEPTH
from darl_jax.terrain.free_boxes import FreeBox, FreeBoxes, Interval
from darl_jax.terrain.obstacles import BLOCK_HEIGHT, OBSTACLES, Obstacle
from darl_jax.terrain.terrains import TERRAINS, Terrain

MAX_OBSTACLES, MAX_BOXES, MAX_DRAW, MAX_SIZE = 16, 64, 4, 50.0
LARGEST_SIZE = {"slopes": 40.0, "tunnel": BLOCK_HEIGHT - 0.2, "corridor": 2.0, "flat": 2.0}
UNITLESS_SIZES = ("slopes", "flat")  # an angle and a friction
SHAPE_KEYS = ("boxes", "ramps")


def load_terrains(source: str | os.PathLike[str]) -> tuple[Terrain, ...]:
    """Return the terrains of `source`: a built-in terrain's name, `all`, or a path that ends in `.toml`."""
    name = validate(TerrainName, "terrain", source)
    if name == "all":
        return tuple(TERRAINS.values())
    if name in TERRAINS:
        return (TERRAINS[name],)
    values = read_toml(name)
    try:
        return (_parse_terrain(values, is_stored=Path(name).with_name("run.json").is_file()),)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def _parse_terrain(values: dict[str, Any], is_stored: bool) -> Terrain:
    values = resolve_keys("key", values, ["name", "draw", "obstacle"])
    tables = _parse_tables("[[obstacle]]", values.get("obstacle"), MAX_OBSTACLES)
    obstacles, seen = [], Counter[str]()
    for number, table in enumerate(tables, 1):
        try:
            obstacle = _parse_obstacle(table, is_stored)
        except InputError as error:
            raise InputError(f"obstacle {number}: {error}") from None
        if obstacle not in obstacles:  # different obstacles need different names
            seen[obstacle.name] += 1
            if seen[obstacle.name] > 1:
                obstacle = dataclasses.replace(obstacle, name=f"{obstacle.name}_{number}")
        obstacles.append(obstacle)
    draw = parse_int("draw", values["draw"], 1, min(len(obstacles), MAX_DRAW)) if "draw" in values else None
    return Terrain(validate(Text, "name", values.get("name", "")) or "custom", tuple(obstacles), draw)


def _parse_tables(table_name: str, value: Any, max_count: int) -> list[dict[str, Any]]:
    tables = [value] if isinstance(value, dict) else value
    if not (isinstance(tables, list) and 1 <= len(tables) <= max_count and all(isinstance(t, dict) for t in tables)):
        raise InputError(f"there must be 1 to {max_count} {table_name} tables")
    return tables


def _parse_obstacle(table: dict[str, Any], is_stored: bool) -> Obstacle:
    table = resolve_keys("key", table, ["kind", "size", "name", *SHAPE_KEYS, "length", "pit"])
    if ("kind" in table) == any(key in table for key in SHAPE_KEYS):
        raise InputError("give either `kind`, or `boxes` and `ramps`")
    if "kind" in table:
        return _parse_built_in(resolve_keys("key beside `kind`", table, ["kind", "size", "name"]))
    return _parse_free_boxes(
        resolve_keys("key beside `boxes`", table, ["name", *SHAPE_KEYS, "length", "pit"]), is_stored
    )


def _parse_built_in(table: dict[str, Any]) -> Obstacle:
    obstacle = OBSTACLES[resolve_choice("kind", validate(Text, "kind", table["kind"]), OBSTACLES)]
    name = obstacle.name
    if "size" in table:
        sizes = table["size"] if isinstance(table["size"], list) else [table["size"]] * 3
        if len(sizes) != 3:
            raise InputError("size must be one number, or three: easy, medium, hard")
        easy, medium, hard = (parse_float("size", size, 0.01, LARGEST_SIZE.get(name, 5.0)) for size in sizes)
        obstacle = dataclasses.replace(obstacle, sizes=(obstacle.sizes[0], easy, medium, hard))
        obstacle, name = dataclasses.replace(obstacle, scales_with_robot=name in UNITLESS_SIZES), f"my_{name}"
    if "name" in table or "size" in table:
        obstacle = dataclasses.replace(obstacle, name=_parse_name(table.get("name", name)))
    return obstacle


def _parse_free_boxes(table: dict[str, Any], is_stored: bool) -> Obstacle:
    boxes = [
        _parse_box(entry, is_ramp=key == "ramps")
        for key in SHAPE_KEYS
        if key in table
        for entry in _parse_tables(f"`{key}`", table[key], MAX_BOXES)
    ]
    end = max(free.x[1] for free in boxes)
    length = parse_float("length", table.get("length", end), end, MAX_SIZE)
    pit = table.get("pit", False)
    if not isinstance(pit, bool):
        raise InputError(f"pit must be true or false, not {pit!r}")
    if is_stored and not pit:  # format 1 accepted buried boxes, and a run must keep its number of boxes
        boxes = [
            free._replace(z=(3 * PADDING_DEPTH, 2 * PADDING_DEPTH)) if max(free.z) <= 0 else free for free in boxes
        ]
    build = FreeBoxes(boxes, length, pit)
    return Obstacle(_parse_name(table.get("name", "boxes")), build, (0.0, 1.0, 1.0, 1.0), pit=pit)


def _parse_name(value: Any) -> str:
    name = validate(Text, "name", value)
    if not name.strip() or name in TERRAINS:
        raise InputError(f"name {name!r} is empty or a built-in terrain's; choose another")
    return name


def _parse_box(table: dict[str, Any], is_ramp: bool) -> FreeBox:
    noun = "ramp" if is_ramp else "box"
    table = {"y": list(LANE_SPAN)} | resolve_keys(f"key of a {noun}", table, ["x", "y", "z"])

    def parse_interval(axis: str, minimum: float) -> Interval:
        pair = table.get(axis)
        if not isinstance(pair, list) or len(pair) != 2:
            raise InputError(f"each {noun} needs {axis} = [from, to], in metres")
        low, high = (parse_float(f"a {noun}'s {axis}", end, minimum, MAX_SIZE) for end in pair)
        if low >= high and not (is_ramp and axis == "z"):
            raise InputError(f"a {noun}'s {axis} = {pair} must go from lower to higher")
        return low, high

    return FreeBox(parse_interval("x", 0), parse_interval("y", -MAX_SIZE), parse_interval("z", -MAX_SIZE), is_ramp)
