"""The task: one table of every reward term, termination and start distribution, and the signals that they share.

Lengths are in metres for a robot of 1.3 m, speeds in m/s, times in seconds, and loads in body weights.
"""

import dataclasses
from collections.abc import Callable, Iterable
from typing import Any

from darl_jax.env import command_window, initial_states, signals, terminations
from darl_jax.env.rewards import regularisation, shaping, task
from darl_jax.env.term_types import (
    REGULARISATION,
    SHAPING,
    TASK,
    ResetTerm,
    RewardTerm,
    Signal,
    Term,
    TerminationTerm,
    TermTable,
    apply_overrides,
    validate_term,
)
from darl_jax.errors import InputError
from darl_jax.terrain.course import LANE_HALF_WIDTH

# Evaluation's failure conditions. No setting changes them.
SAFETY_TERMS = {
    "divergence": TerminationTerm(terminations.has_diverged, 1, dict(max_speed=500), is_required=True),
    "lane_exit": TerminationTerm(terminations.has_left_lane, 1, dict(half_width=LANE_HALF_WIDTH)),
    "pit_contact": TerminationTerm(terminations.has_pit_contact, 1, dict(depth=0.3)),
    "pit_fall": TerminationTerm(terminations.has_fallen_into_pit, 1, dict(depth=0.3)),
    "head_impact": TerminationTerm(terminations.has_head_impact, 1, dict(max_load=1)),
    "torso_impact": TerminationTerm(terminations.has_torso_impact, 1, dict(max_load=5)),
}
TRUNCATION_NAMES = ("goal", "timeout")  # logged beside the terminations
# Below this difficulty the agent must stay on its feet, or it crawls after every stumble.
LARGE_DIFFICULTY = 0.42


def _reward(group: str, function: Callable[..., Any], weight: float, **params: float) -> Term:
    return RewardTerm(function, weight, params, group)


def _termination(group: str, function: Callable[..., Any], **params: float) -> Term:
    return TerminationTerm(function, 1, params, group)


def _reset(function: Callable[..., Any], probability: float, **params: float) -> Term:
    return ResetTerm(function, probability, params, SHAPING)


def _signal(group: str, function: Callable[..., Any], **params: float) -> Term:
    return Signal(function, 1, params, group)


# fmt: off
TERMS: TermTable = {
    "alive": _reward(TASK, task.compute_alive_reward, 0.7),
    "progress": _reward(
        TASK, task.compute_progress_reward, 0.6, agent_speed=1.3, feet_speed=0.8, quadruped_speed=0.6,
        rise_clearance=0.17, overspeed_ratio=1.1, feet_overspeed_cost=0.25, quadruped_overspeed_cost=0.6,
        run_up_distance=1, run_up_difficulty=0.12),
    "tracking": _reward(TASK, task.compute_tracking_reward, 1.3, pace_gain=3),
    "disallowed_contact": _reward(
        TASK, task.compute_disallowed_contact_penalty, -0.25, unused_fraction=0.05, narrow_factor=2.4),
    "disallowed_flight": _reward(TASK, task.compute_disallowed_flight_penalty, -0.5, unused_fraction=0.05),

    "torque": _reward(REGULARISATION, regularisation.compute_torque_penalty, -0.5),
    "power": _reward(REGULARISATION, regularisation.compute_power_penalty, -0.055),
    "action_rate": _reward(REGULARISATION, regularisation.compute_action_rate_penalty, -0.1),
    "impact": _reward(REGULARISATION, regularisation.compute_impact_penalty, -0.03, threshold=3, max_excess=5),
    "slip": _reward(REGULARISATION, regularisation.compute_slip_penalty, -0.2, max_speed=3),
    "joint_deviation": _reward(
        REGULARISATION, regularisation.compute_joint_deviation_penalty, -1, spine=0.2, leg_lateral=0.15,
        arm_upright=0.025, arm_lateral=0.02),
    "heading": _reward(REGULARISATION, regularisation.compute_heading_penalty, -0.5, narrow_factor=0.1),
    "backward_lean": _reward(REGULARISATION, regularisation.compute_backward_lean_penalty, -0.5),
    "tilt": _reward(REGULARISATION, regularisation.compute_tilt_penalty, -0.3),
    "lane_offset": _reward(REGULARISATION, regularisation.compute_lane_offset_penalty, -0.3),

    "pelvis_clearance": _reward(
        SHAPING, shaping.compute_pelvis_clearance_penalty, -3, min_clearance=0.34, max_deficit=0.25),
    "limb_clearance": _reward(
        SHAPING, shaping.compute_limb_clearance_penalty, -0.7, pit_depth=0.3, pit_clearance=0.12, half_saturation=0.3),
    "ceiling_clearance": _reward(
        SHAPING, shaping.compute_ceiling_clearance_penalty, -1, margin=0.16, max_excess=0.3, overhead_factor=4,
        ahead_factor=1.3),
    "head_proximity": _reward(SHAPING, shaping.compute_head_proximity_penalty, -6, margin=0.16),
    "low_head": _reward(
        SHAPING, shaping.compute_low_head_penalty, -1, upright_factor=1.5, quadruped_factor=2, trailing_factor=3,
        max_trailing=0.6),
    "get_up": _reward(SHAPING, shaping.compute_get_up_reward, 1.9, min_deficit=0.2, gain=2.5, max_progress=0.7),
    "hand_distance": _reward(SHAPING, shaping.compute_hand_distance_penalty, -5, max_error=0.3, max_distance=0.5),
    "foot_asynchrony": _reward(
        SHAPING, shaping.compute_foot_asynchrony_penalty, -1, min_symmetry=0.8, symmetry_ramp=0.15, lead_factor=2.5,
        trailing_factor=4, trailing_margin=0.08, single_support_factor=0.3),
    "takeoff": _reward(SHAPING, shaping.compute_takeoff_reward, 4, max_error=0.3, max_speed=1.2),
    "gap_run_up": _reward(
        SHAPING, shaping.compute_gap_run_up_reward, 1, distance=1.2, takeoff_distance=0.3, min_speed=1.3,
        max_speed=2.8, max_upward_speed=2, min_difficulty=LARGE_DIFFICULTY, difficulty_ramp=0.5),
    "ledge_reach": _reward(
        SHAPING, shaping.compute_ledge_reach_reward, 2.5, edge_offset=0.08, max_distance=0.8, pace_gain=3,
        idle_factor=0.25),
    "ledge_ascent": _reward(
        SHAPING, shaping.compute_ledge_ascent_reward, 1, foot_height=0.03, pelvis_height=0.5, head_height=0.65,
        foot_factor=0.5, pelvis_factor=0.8, head_factor=0.3, pace_gain=3, idle_factor=0.25),

    "soft_lower_bound": _reward(TASK, task.compute_soft_lower_bound, 1),  # must be the last reward term

    **SAFETY_TERMS,
    # Training's longer physics step lowers peak loads, so its limits are 70% of evaluation's.
    "head_impact": _termination(TASK, terminations.has_head_impact, max_load=0.7),
    "torso_impact": _termination(TASK, terminations.has_torso_impact, max_load=3.5),
    "missing_flight": _termination(TASK, terminations.is_missing_flight, min_target=0.2, min_ratio=0.15),
    "missing_synchrony": _termination(TASK, terminations.is_missing_synchrony, max_error=0.45),
    "wrong_foot": _termination(TASK, terminations.uses_wrong_foot, max_fraction=0.35),
    "missing_hands": _termination(TASK, terminations.is_missing_hands, min_ratio=0.15),
    "missing_knees": _termination(TASK, terminations.is_missing_knees, min_ratio=0.15),
    "missing_ledge_support": _termination(TASK, terminations.is_missing_ledge_support, timeout=2),
    "illegal_contact": _termination(
        TASK, terminations.has_illegal_contact, max_fraction=0.15, max_torso_fraction=0.3, recovery_time=2, before=1,
        after=2, min_difficulty=LARGE_DIFFICULTY),
    "head_contact": _termination(REGULARISATION, terminations.has_head_contact, max_load=0.05),
    "stall": _termination(REGULARISATION, terminations.is_stalled, min_pace=0.05),
    "supine": _termination(REGULARISATION, terminations.is_supine, max_sine=0.7),
    "inverted": _termination(REGULARISATION, terminations.is_inverted, min_cosine=-0.5),

    "low_start": _reset(initial_states.sample_low_start, 0.3, min_difficulty=0.75, max_distance=2),
    "launch": _reset(initial_states.sample_launch_start, 0.3, forward_speed=0.8, upward_speed=1.8),
    "handhold_launch": _reset(initial_states.sample_handhold_launch_start, 0.25, forward_speed=1.2, upward_speed=2.7),
    "handhold": _reset(initial_states.sample_handhold_start, 0.25, max_difficulty=LARGE_DIFFICULTY),
    "floor_start": _reset(initial_states.sample_floor_start, 0.5),
    "approach": _reset(initial_states.sample_approach_start, 1, min_distance=1, max_speed=1.4, min_difficulty=0.52),
    "standing": ResetTerm(initial_states.sample_standing_start, 1, initial_states.STANDING_NOISE, is_required=True),

    "command_window": _signal(
        TASK, command_window.compute_command_window, min_ledge_height=0.2, before_edge=0.7, after_edge=0.35),
    "support_progress": _signal(TASK, command_window.compute_support_progress, required_time=0.35),
    "descriptor_match": _signal(TASK, signals.compute_descriptor_match, max_error=1.1),
    "non_foot_support": _signal(TASK, signals.has_non_foot_support, min_fraction=0.15),
    "narrow_passage": _signal(TASK, signals.is_in_narrow_passage, max_clearance=0.3),
    "contact_exemption": _signal(TASK, signals.is_contact_exempt, before=1, after=0.3, min_difficulty=LARGE_DIFFICULTY),
    "head_height_deficit": _signal(
        SHAPING, signals.compute_head_height_deficit, upright_height=0.95, quadruped_height=0.5, ceiling_margin=0.24,
        lookback=0.7, max_deficit=0.7),
    "handhold_pose": _signal(
        SHAPING, initial_states.sample_handhold_pose, edge_offset=0.12, min_height=0.08, max_hand_clearance=0.12,
        headroom=0.35, ledge_standoff=0.2, pit_overhang=0.15),
}
# fmt: on


def make_terms(
    task_name: str = "default", overrides: Iterable[tuple[str, float]] = (), extra_terms: TermTable | None = None
) -> dict[str, Term]:
    """Return the table of a task.

    Args:
        task_name: "default", or "minimal", which gives every built-in term of group `shaping` the weight 0.
        overrides: `Config.terms`. They apply last, so they can enable a term that "minimal" disabled.
        extra_terms: a user's terms, by new names. They precede the built-in ones.
    """
    extra = {name: validate_term(name, term) for name, term in (extra_terms or {}).items()}
    for name in extra.keys() & {*TERMS, *TRUNCATION_NAMES}:
        raise InputError(f"{name!r} is a built-in term; use another name, and set {name}=0 in `terms` to replace it")
    built_in = {
        name: dataclasses.replace(term, weight=0)
        if task_name == "minimal" and term.group == SHAPING and not term.is_required
        else term
        for name, term in TERMS.items()
    }
    return apply_overrides(extra | built_in, overrides)


def make_evaluation_terms(overrides: Iterable[tuple[str, float]] = ()) -> dict[str, Term]:
    """Return a table with no rewards and only `SAFETY_TERMS` as terminations.

    Of a run's `overrides`, only those of the command window apply, because they change what the policy observes.
    """
    disabled = {name: dataclasses.replace(term, weight=0) for name, term in TERMS.items()}
    window_overrides = [(key, value) for key, value in overrides if key.startswith("command_window.")]
    return apply_overrides(TERMS, window_overrides) | {
        name: SAFETY_TERMS.get(name, term) for name, term in disabled.items() if not isinstance(term, Signal)
    }
