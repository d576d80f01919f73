"""The adaptation methods, one a file, and the base class for your own."""

from jaxda.methods.adabn import AdaBN
from jaxda.methods.base import Context, Method, static
from jaxda.methods.bnm import BNM
from jaxda.methods.cdan import CDAN
from jaxda.methods.clusters import Clusters
from jaxda.methods.combined import combine
from jaxda.methods.conditional_mmd import ConditionalMMD
from jaxda.methods.coral import CORAL
from jaxda.methods.dan import DAN
from jaxda.methods.dann import DANN
from jaxda.methods.ddc import DDC
from jaxda.methods.deepjdot import DeepJDOT
from jaxda.methods.gfk import GFK
from jaxda.methods.jan import JAN
from jaxda.methods.ldc import LDC
from jaxda.methods.mcc import MCC
from jaxda.methods.mdd import MDD
from jaxda.methods.mean_teacher import MeanTeacher
from jaxda.methods.mmd import MMD
from jaxda.methods.rtn import RTN
from jaxda.methods.self_training import SelfTraining
from jaxda.methods.shot import SHOT
from jaxda.methods.source_only import SourceOnly
from jaxda.methods.tca import TCA
from jaxda.methods.wdgrl import WDGRL

METHODS: dict[str, type] = {
    "source_only": SourceOnly,
    "mmd": MMD,
    "coral": CORAL,
    "dann": DANN,
    "wdgrl": WDGRL,
    "ddc": DDC,
    "dan": DAN,
    "rtn": RTN,
    "ldc": LDC,
    "tca": TCA,
    "gfk": GFK,
    "clusters": Clusters,
    "mcc": MCC,
    "bnm": BNM,
    "cdan": CDAN,
    "shot": SHOT,
    "adabn": AdaBN,
    "self_training": SelfTraining,
    "conditional_mmd": ConditionalMMD,
    "mdd": MDD,
    "mean_teacher": MeanTeacher,
    "jan": JAN,
    "deepjdot": DeepJDOT,
}

__all__ = [
    "BNM",
    "CDAN",
    "CORAL",
    "DAN",
    "DANN",
    "DDC",
    "GFK",
    "JAN",
    "LDC",
    "MCC",
    "MDD",
    "MMD",
    "RTN",
    "SHOT",
    "TCA",
    "WDGRL",
    "AdaBN",
    "Clusters",
    "ConditionalMMD",
    "Context",
    "DeepJDOT",
    "MeanTeacher",
    "Method",
    "SelfTraining",
    "SourceOnly",
    "combine",
    "static",
]
