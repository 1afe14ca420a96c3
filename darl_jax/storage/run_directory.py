"""A run's directory. It holds data only, and nothing in it names a path outside it."""

import contextlib
import dataclasses
import importlib.metadata
import json
import os
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
import tomlkit

from darl_jax.config import Config
from darl_jax.errors import InputError, normalise_name
from darl_jax.storage.checkpoints import load_checkpoint, save_checkpoint
from darl_jax.storage.files import DEFAULT_PARENT, write_atomically
from darl_jax.storage.migrations import FORMAT, FORMAT_1_SETTINGS, Arrays, check_format, migrate_manifest

PRETRAINED = Path(__file__).parents[1] / "pretrained"
MANIFEST, CONFIG, ROBOT, TERRAIN = "run.json", "config.toml", "robot.xml", "terrain.toml"
CHECKPOINTS = "checkpoints"
# Settings on which the meaning of the weights, the archive or the stored envs depends.
FIXED_SETTINGS = ("method", "terrain", "parts", "mirror", "hidden", "encoder", "control_period", "archive_cells")
PACKAGE_VERSION = importlib.metadata.version("darl_jax")


@dataclasses.dataclass(frozen=True)
class Manifest:
    """The contents of `run.json`."""

    obstacles: list[str]  # the names along the leading axis of the archive and the curriculum
    from_python: list[str]  # the arguments of `train` that were code, which a run cannot store
    ancestor_env_steps: list[int | None]  # of the `--init` ancestors, oldest first; None where not recorded
    version: str | None = PACKAGE_VERSION  # of the package that created the run; None where not recorded
    format: int = FORMAT
    tasks: list[dict[str, Any]] = dataclasses.field(default_factory=list)  # see `RunDirectory.record_task`
    fixed_settings: dict[str, Any] = dataclasses.field(default_factory=dict)  # as first trained with


class RunDirectory:
    """Opens `run`: a directory, a zip of one, or the word `pretrained`."""

    def __init__(self, run: str | os.PathLike[str]):
        self.name = "./pretrained" if run == Path("pretrained") else os.fspath(run)
        self.path = PRETRAINED if run == "pretrained" else Path(run).expanduser()
        self.writable = self.path != PRETRAINED and self.path.is_dir()
        if zipfile.is_zipfile(self.path) or (self.path.is_file() and self.path.suffix.lower() == ".zip"):
            self._unzipped = tempfile.TemporaryDirectory()
            try:
                shutil.unpack_archive(self.path, self._unzipped.name, "zip")
            except (shutil.ReadError, zipfile.BadZipFile, zlib.error, EOFError):
                raise InputError(f"{self.path} is a damaged zip file; copy it again") from None
            self.path = next((found.parent for found in Path(self._unzipped.name).rglob(MANIFEST)), self.path)
        if not (self.path / MANIFEST).is_file():
            raise InputError(f"{self.name!r} is not a run; {self._suggest_runs()}")
        try:
            stored = json.loads((self.path / MANIFEST).read_bytes())
            check_format(stored["format"], self.path)
            self.manifest = Manifest(**migrate_manifest(stored))
        except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError):
            raise InputError(f"{self.path / MANIFEST} is damaged; restore it from a copy") from None
        self.config = Config.from_file(self.path / CONFIG, FORMAT_1_SETTINGS if self.manifest.format == 1 else {})
        for name, value in self._get_fixed_settings().items():
            if (expected := self.manifest.fixed_settings.get(name, value)) != value:
                raise InputError(
                    f"{self.path / CONFIG} has {name} {value}, but the run was trained with {expected}; "
                    f"undo that edit, and use `darl train --init {self.name}` for other settings"
                )
        self.checkpoints = self.path / CHECKPOINTS
        self.metrics = self.path / "metrics.jsonl"
        self.elites = self.path / "elites.json"
        self.evaluation = self.path / "evaluation.json"

    @classmethod
    def create(
        cls, path: Path, config: Config, manifest: Manifest, robot_xml: str, first_checkpoint: Arrays | None = None
    ) -> "RunDirectory":
        """Write a new run to `path`, which must be absent or empty. It appears complete, or not at all."""
        require_empty_directory(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path if path.exists() else path.parent, prefix=".darl-") as temporary:
            staged = Path(temporary, "run")
            staged.mkdir()
            if config.terrain_is_file:
                shutil.copyfile(config.terrain, staged / TERRAIN)
                config = dataclasses.replace(config, terrain=TERRAIN)
            settings = dataclasses.asdict(config) | {"robot": ROBOT, "terms": dict(config.terms)}
            write_atomically(staged / ROBOT, robot_xml)
            write_atomically(staged / CONFIG, tomlkit.dumps(settings))
            write_atomically(staged / MANIFEST, json.dumps(dataclasses.asdict(manifest), indent=2))
            if first_checkpoint:
                save_checkpoint(staged / CHECKPOINTS, first_checkpoint)
            if path.exists():
                # An existing directory may be someone's working directory, so it is kept. The manifest goes last.
                for file in sorted(staged.iterdir(), key=lambda file: file.name == MANIFEST):
                    file.rename(path / file.name)
            else:
                staged.rename(path)
        return cls(path)

    def update_config(self, **settings: Any) -> None:
        """Change `settings` in `config.toml`, and keep the rest of the file as it is."""
        self.config = dataclasses.replace(self.config, **settings)
        document = tomlkit.parse((self.path / CONFIG).read_text("utf-8-sig"))
        spellings = {normalise_name(key): key for key in document}
        document.update({spellings.get(name, name): getattr(self.config, name) for name in settings})
        write_atomically(self.path / CONFIG, tomlkit.dumps(document))

    def record_task(self, terms: dict[str, Any], env_steps: int) -> None:
        """Record that training continues from `env_steps` with the serialised `terms` and this package version.

        This also converts the directory to the current format.
        """
        if self.manifest.format == 1:
            self.update_config(**{name: getattr(self.config, name) for name in FORMAT_1_SETTINGS})
        # Entries from later steps belong to training that no checkpoint covers.
        tasks = [task for task in self.manifest.tasks if task["from_env_steps"] < env_steps]
        if not tasks or (tasks[-1]["terms"], tasks[-1]["version"]) != (terms, PACKAGE_VERSION):
            tasks.append({"from_env_steps": env_steps, "version": PACKAGE_VERSION, "terms": terms})
        self.manifest = dataclasses.replace(
            self.manifest, format=FORMAT, tasks=tasks, fixed_settings=self._get_fixed_settings()
        )
        write_atomically(self.path / MANIFEST, json.dumps(dataclasses.asdict(self.manifest), indent=2))

    def load_checkpoint(self) -> tuple[Arrays | None, int]:
        """Return the newest valid checkpoint and its env steps; (None, 0) if there is none."""
        arrays = load_checkpoint(self.checkpoints)
        if arrays is None:
            return None, 0
        if "env_steps" in arrays:
            return arrays, int(arrays["env_steps"])
        # Format 1 stored only the iteration. Its line of metrics is right even if `unroll` was edited since.
        iteration, lines = int(arrays["iteration"]), self._read_metric_lines()
        if 0 < iteration <= len(lines):
            return arrays, json.loads(lines[iteration - 1])["env_steps"]
        return arrays, iteration * self.config.batch_size

    @contextlib.contextmanager
    def lock(self) -> Iterator[None]:
        """Hold the run's lock, or raise an `InputError` if the run is read-only or another process holds it."""
        if not self.writable:
            unzip = "" if self.path == PRETRAINED else "unzip it, or "
            raise InputError(f"{self.name} is read-only; {unzip}start from it with `darl train --init {self.name}`")
        try:
            lock = filelock.FileLock(self.path / ".lock").acquire(timeout=0)
        except filelock.Timeout:
            raise InputError(f"another process is training {self.name}; stop it first") from None
        with lock:
            yield

    def read_metrics(self) -> list[dict[str, Any]]:
        """Return the complete lines of `metrics.jsonl`."""
        try:
            return [json.loads(line) for line in self._read_metric_lines()]
        except ValueError:
            raise InputError(f"{self.metrics} has a damaged line; restore it from a copy") from None

    def truncate_metrics(self, iteration_count: int) -> None:
        """Delete the lines after the first `iteration_count`: those that no checkpoint covers."""
        with self.metrics.open("ab") as file:
            file.truncate(sum(map(len, self._read_metric_lines()[:iteration_count])))

    def _get_fixed_settings(self) -> dict[str, Any]:
        """Return them as JSON values. A terrain file is known by its name, since the directory may move."""
        settings = {name: getattr(self.config, name) for name in FIXED_SETTINGS}
        return json.loads(json.dumps(settings | {"terrain": Path(self.config.terrain).name}))

    def _read_metric_lines(self) -> list[bytes]:
        lines = self.metrics.read_bytes().splitlines(keepends=True) if self.metrics.exists() else []
        return [line for line in lines if line.endswith(b"\n")]

    def _suggest_runs(self) -> str:
        parents = dict.fromkeys([self.path, self.path.parent, DEFAULT_PARENT])
        runs = [str(found.parent) for parent in parents for found in sorted(parent.glob(f"*/{MANIFEST}"))]
        return f"choose from {', '.join([*list(dict.fromkeys(runs))[:20], 'pretrained'])}"


def require_empty_directory(path: Path) -> None:
    """Raise an `InputError` unless `path` is absent or an empty directory."""
    if (path / MANIFEST).exists():
        raise InputError(f"{path} already holds a run; continue it with `darl resume {path}`, or choose another --out")
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{path} exists and is not an empty folder; choose another --out")
