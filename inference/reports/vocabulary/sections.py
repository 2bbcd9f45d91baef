"""Section headings, and word lists for sentence boundary detection."""

from enum import Enum, auto


class Section(Enum):
    REQUEST = auto()
    """The indication for the examination, which contains no findings."""
    TECHNIQUE = auto()
    PRELIMINARY = auto()
    FINDINGS = auto()
    IMPRESSION = auto()
    ADDENDUM = auto()


HEADINGS = {
    Section.REQUEST: """
        clinical|patient|relevant|medical? indication|indications|history|hx, clinical,
        clinical details|information|info|data|question|notes|context|statement|concern|diagnosis|summary,
        reason, reason for this? exam|examination|study|request|referral|imaging|visit,
        request|question|q|referral, admitting diagnosis, underlying? medical condition,
        indication|indications for exam|examination|study, signs and symptoms, history and? indication,
        background""",
    Section.TECHNIQUE: """
        comparison|comparisons|technique|exam|examination|procedure|study|priors,
        comparison study|studies|exam|film, prior|previous study|report|exam""",
    Section.PRELIMINARY: """
        preliminary|prelim|provisional|wet|resident report|read|reading|interpretation|impression?""",
    Section.FINDINGS: """
        findings|finding|report|result|results|description|observations|interpretation|comment|comments,
        original|initial|final report, findings and? impression""",
    Section.IMPRESSION: """
        impression|impressions|imp|conclusion|conclusions|opinion|summary|recommendation|recommendations,
        assessment""",
    Section.ADDENDUM: """
        addendum|addenda|amendment|correction|update|erratum,
        addended|amended|corrected|supplementary report, final|attending,
        final|attending read|interpretation|review|addendum|note|overread, report addendum""",
}

# These open a section even without a colon.
UNAMBIGUOUS_HEADINGS = {"addendum", "erratum", "impression", "findings"}

ABBREVIATIONS = (
    "approx appr apprx ca c pt lt rt r l dr mr mrs ms vs cf e g i t fig prev int sup inf st abv incl cath"
)

# A line that ends in one of these was wrapped.
NON_FINAL_WORD_LIST = """
    the a an of in at to and or with is are was has have been no not above below from by approximately
    about right left endotracheal central venous internal superior vena pulmonary terminates terminating
    projects lies over tip longer previously now main cavoatrial be should within via into removal"""

# A line that starts with one of these continues the previous line.
CONTINUATION_WORD_LIST = "cm mm above below from superior proximal carina carina. tube catheter of"
