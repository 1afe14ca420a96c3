"""The four methods, as settings of one training step."""

from typing import NamedTuple

from darl_jax.algorithm.skill_sources import ArchiveSkills, LatentSkills, SkillSource


class Method(NamedTuple):
    skill_source: type[SkillSource]
    rewards_novelty: bool

    @property
    def unused_settings(self) -> set[str]:
        """The fields of `Config` that have no effect on this method."""
        unused = set() if self.skill_source.has_skills else {"agent_share", "imitation_weight"}
        return unused if self.rewards_novelty else unused | {"diversity_weight"}


METHODS = {
    "darl": Method(ArchiveSkills, rewards_novelty=True),
    "baseline": Method(SkillSource, rewards_novelty=False),
    "qd": Method(ArchiveSkills, rewards_novelty=False),
    "diversity": Method(LatentSkills, rewards_novelty=True),
}
