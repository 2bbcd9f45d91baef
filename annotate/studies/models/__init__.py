from annotate.studies.models.gold import GoldMember, GoldSet
from annotate.studies.models.quality import ReadScore
from annotate.studies.models.upgrade import UpgradeAudit, UpgradeFinding

__all__ = ["GoldMember", "GoldSet", "ReadScore", "UpgradeAudit", "UpgradeFinding"]
