"""One dataclass of arguments per command. Each makes a thin call into the library, which is imported only then."""

import json
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Protocol

import tyro

import darl_jax as darl
from darl_jax.cli.flags import SETTING_NAMES, Runtime, flag, make_config, make_settings_type, select_given, split_list
from darl_jax.config.settings import REPRODUCE_DEFAULTS, TerrainName
from darl_jax.config.validation import Seed, validate
from darl_jax.errors import InputError
from darl_jax.storage.files import require_replaceable

if TYPE_CHECKING:
    type TrainSettings = Any
    type ReproduceSettings = Any
    type RobotSettings = Any
    type TaskSettings = Any
else:
    TrainSettings = make_settings_type(SETTING_NAMES)
    ReproduceSettings = make_settings_type(set(SETTING_NAMES) - {"method", "seed"}, REPRODUCE_DEFAULTS)
    RobotSettings = make_settings_type(["physics", "parts", "mirror", "substeps", "solver", "control_period"])
    TaskSettings = make_settings_type(["task", "terms"])

RUN_HELP = "a run's folder or zip, or `pretrained`"
RunArgument = Annotated[tyro.conf.Positional[str], flag("RUN", RUN_HELP)]
OutputDirectory = Annotated[str, flag("DIR", "the folder to write to (required)")]
JsonFlag = Annotated[bool, tyro.conf.arg(help="print JSON instead of tables", help_behavior_hint="")]


class Command(Protocol):
    def execute(self) -> None: ...


@dataclass(kw_only=True)
class Train:
    """Train a new run."""

    out: Annotated[str | None, flag("DIR", "the run's folder (default: a new one in runs/)")] = None
    init: Annotated[str | None, flag("RUN", f"start from {RUN_HELP}")] = None
    settings: TrainSettings
    runtime: Runtime

    def execute(self) -> None:
        config = make_config(self.settings)
        self.runtime.initialise_devices()
        _print_run(darl.train(config, self.out, init=self.init, loggers=split_list(self.runtime.log)))


@dataclass
class Resume:
    """Continue a run."""

    run: RunArgument
    _: KW_ONLY
    steps: Annotated[str | None, flag("N", "the new total")] = None
    runtime: Runtime

    def execute(self) -> None:
        self.runtime.initialise_devices()
        _print_run(darl.resume(self.run, **select_given(steps=self.steps), loggers=split_list(self.runtime.log)))


@dataclass
class _ScenarioArguments:
    run: RunArgument
    _: KW_ONLY
    terrain: Annotated[str | None, flag("NAME", "a terrain's name, or FILE.toml")] = None
    seed: Annotated[Any, flag("S", "for the courses and starts (default: 0)", constructor=str)] = "0"

    def open_run(self) -> "darl.Run":
        """Validate the flags, before JAX is imported, then open the run."""
        validate(Seed, "seed", self.seed)
        if self.terrain is not None:
            validate(TerrainName, "terrain", self.terrain)
        return darl.Run(self.run)


@dataclass(kw_only=True)
class Evaluate(_ScenarioArguments):
    """Measure the agent and count strategies, in reference physics."""

    elites: Annotated[str | None, flag("N", "try N elites per obstacle, and skip none as a duplicate")] = None
    json: JsonFlag = False

    def execute(self) -> None:
        evaluation = self.open_run().evaluate(self.terrain, self.seed, **select_given(elites=self.elites))
        print(json.dumps(evaluation.to_dict(), indent=1) if self.json else evaluation)


@dataclass(kw_only=True)
class Adapt(_ScenarioArguments):
    """Search the archive for a strategy that still works on a damaged robot."""

    damage: Annotated[tuple[str, ...], flag("JOINT", "JOINT[=locked|powerless], with commas (required)")] = ()
    difficulty: Annotated[str | None, flag("D", "easy (the default), medium or hard")] = None
    trials: Annotated[str | None, flag("N", "episodes that the search may use (default: 20)")] = None
    baseline: Annotated[str | None, flag("RUN", "another run, whose agent is scored beside the choice")] = None
    json: JsonFlag = False

    def execute(self) -> None:
        options = select_given(difficulty=self.difficulty, trials=self.trials, baseline=self.baseline)
        adaptation = self.open_run().adapt(self.damage, self.terrain, seed=self.seed, **options)
        print(json.dumps(adaptation.to_dict(), indent=1) if self.json else adaptation)


@dataclass(kw_only=True)
class Reproduce:
    """Train the four methods on `all`, and write the paper's tables."""

    out: Annotated[str, flag("DIR", "default: runs/reproduce")] = "runs/reproduce"
    methods: Annotated[tuple[str, ...], flag("LIST", "with commas; default: all", aliases=["--method"])] = ()
    seeds: Annotated[tuple[str, ...], flag("LIST", "with commas; default: 0,1,2", aliases=["--seed"])] = ()
    evaluations: Annotated[str | None, flag("N", "per run, for the curves (default: 3)")] = None
    tables_only: Annotated[bool, tyro.conf.arg(help="train nothing; compare the results in --out")] = False
    settings: ReproduceSettings

    def execute(self) -> None:
        if self.tables_only:
            comparison = darl.compare(self.out)
        else:
            lists = {name: split_list(v) for name, v in select_given(methods=self.methods, seeds=self.seeds).items()}
            options: dict[str, Any] = lists | select_given(evaluations=self.evaluations)
            comparison = darl.reproduce(make_config(self.settings, REPRODUCE_DEFAULTS), self.out, **options)
        print(f"{comparison}\nSaved tables.md, summary.json and curves.png in {self.out}.")


@dataclass(kw_only=True)
class _StrategyArguments(_ScenarioArguments):
    difficulty: Annotated[str | None, flag("D", "easy, medium or hard")] = None
    strategy: Annotated[str | None, flag("NAME|ID", "as `evaluate` lists them; without it, the agent acts")] = None

    def open_strategy(self) -> "darl.Strategy":
        return self.open_run().strategy(self.strategy, self.terrain, self.difficulty)


@dataclass(kw_only=True)
class Rollout(_StrategyArguments):
    """Save one episode as scene.xml and motion.npz, for plain MuJoCo."""

    out: OutputDirectory
    video: Annotated[bool, tyro.conf.arg(help="also render it as motion.mp4, with OpenGL")] = False

    def execute(self) -> None:
        video_path = Path(self.out, "motion.mp4").expanduser()
        if self.video:
            require_replaceable(video_path)
        motion = self.open_strategy().rollout(self.seed, self.out)
        print(f"{motion}\nSaved scene.xml and motion.npz in {self.out}.")
        if self.video:
            from darl_jax.viz.opengl import render_video

            render_video(motion, video_path)
            print("Saved motion.mp4 there too.")


@dataclass(kw_only=True)
class View(_StrategyArguments):
    """Play one episode in MuJoCo's viewer."""

    def execute(self) -> None:
        self.open_strategy().view(self.seed)


@dataclass(kw_only=True)
class Export(_StrategyArguments):
    """Save the agent or a strategy as ONNX, with a scene to try it on."""

    out: OutputDirectory

    def execute(self) -> None:
        self.open_strategy().export(self.out, self.seed)
        print(f"Saved policy.onnx, policy.json and scene.xml in {self.out}.")


@dataclass
class Report:
    """Write one HTML page that shows a run's strategies."""

    run: RunArgument
    _: KW_ONLY
    out: Annotated[str | None, flag("FILE.html", "default: report.html in the run's folder")] = None

    def execute(self) -> None:
        print(f"Saved {darl.report(darl.Run(self.run), self.out)}.")


@dataclass(kw_only=True)
class Demo:
    """Show the pretrained agent's strategies, as a table and pictures."""

    out: Annotated[str | None, flag("DIR", "for the pictures (default: a new folder in runs/)")] = None

    def execute(self) -> None:
        print(darl.demo(self.out))


@dataclass
class CheckRobot:
    """Show a robot's inferred parts and physics settings, and what would prevent training."""

    robot: Annotated[tyro.conf.Positional[str], flag("FILE.xml", "an MJCF or URDF file")]
    settings: RobotSettings = field(kw_only=True)

    def execute(self) -> None:
        check = darl.check_robot(make_config(self.settings, robot=self.robot))
        print(check)
        if check.problems:
            raise InputError(f"{self.robot} is not ready to train: {check.problems[0]}")


@dataclass(kw_only=True)
class Terms:
    """List every reward term, termination and start distribution, with its weight and parameters."""

    settings: TaskSettings

    def execute(self) -> None:
        config = make_config(self.settings)
        from darl_jax.api.terms import format_terms

        print(format_terms(config))


@dataclass(kw_only=True)
class Benchmark:
    """Time training with each engine on this machine."""

    json: JsonFlag = False
    settings: TrainSettings

    def execute(self) -> None:
        result = darl.benchmark(make_config(self.settings))
        print(json.dumps(result.to_dict(), indent=1) if self.json else result)


COMMANDS: dict[str, Any] = {
    "train": Train,
    "resume": Resume,
    "evaluate": Evaluate,
    "adapt": Adapt,
    "reproduce": Reproduce,
    "rollout": Rollout,
    "view": View,
    "export": Export,
    "report": Report,
    "demo": Demo,
    "check-robot": CheckRobot,
    "terms": Terms,
    "benchmark": Benchmark,
}


def _print_run(run: "darl.Run") -> None:
    if results := run.results:
        print(f"{results}\n\nThe run is in {run.name}, and a gait diagram of each strategy in {run.name}/gaits.")
    else:
        print(f"The run is in {run.name}. Measure it with `darl evaluate {run.name}`.")
