"""The words of the Bethesda System 2014."""

from django.db.models import TextChoices

from portal.cases.specimens import Specimen as Specimen


class Adequacy(TextChoices):
    SATISFACTORY = "satisfactory", "Satisfactory for evaluation"
    WITH_ZONE = "satisfactory_with_zone", "Satisfactory, transformation zone present"
    WITHOUT_ZONE = "satisfactory_no_zone", "Satisfactory, transformation zone absent"
    UNSATISFACTORY = "unsatisfactory", "Examined, but unsatisfactory"
    REJECTED = "rejected", "Rejected, not processed"


class Change(TextChoices):
    REACTIVE = "reactive", "Reactive change"
    ATROPHY = "atrophy", "Atrophy"
    METAPLASIA = "metaplasia", "Squamous metaplasia"


class Organism(TextChoices):
    TRICHOMONAS = "trichomonas", "Trichomonas vaginalis"
    CANDIDA = "candida", "Fungi consistent with Candida"
    VAGINOSIS = "vaginosis", "Flora suggesting bacterial vaginosis"
    ACTINOMYCES = "actinomyces", "Bacteria consistent with Actinomyces"
    HERPES = "herpes", "Changes consistent with herpes simplex"
    CYTOMEGALOVIRUS = "cytomegalovirus", "Changes consistent with cytomegalovirus"


class Squamous(TextChoices):
    ASC_US = "ASC-US", "Atypical squamous cells of undetermined significance (ASC-US)"
    LSIL = "LSIL", "Low-grade squamous intraepithelial lesion (LSIL)"
    ASC_H = "ASC-H", "Atypical squamous cells, cannot exclude HSIL (ASC-H)"
    HSIL = "HSIL", "High-grade squamous intraepithelial lesion (HSIL)"
    HSIL_INVASION = "HSIL-invasion", "HSIL with features suspicious for invasion"
    SCC = "SCC", "Squamous cell carcinoma"


class Glandular(TextChoices):
    ENDOCERVICAL = "atypical_endocervical", "Atypical endocervical cells"
    ENDOMETRIAL = "atypical_endometrial", "Atypical endometrial cells"
    UNSPECIFIED = "atypical_glandular", "Atypical glandular cells, not otherwise specified"
    NEOPLASTIC = "favour_neoplastic", "Atypical glandular cells, favour neoplastic"
    ENDOCERVICAL_NEOPLASTIC = (
        "endocervical_favour_neoplastic",
        "Atypical endocervical cells, favour neoplastic",
    )
    IN_SITU = "AIS", "Endocervical adenocarcinoma in situ"
    ENDOCERVICAL_ADENOCARCINOMA = "adenocarcinoma_endocervical", "Adenocarcinoma, endocervical"
    ENDOMETRIAL_ADENOCARCINOMA = "adenocarcinoma_endometrial", "Adenocarcinoma, endometrial"
    EXTRAUTERINE_ADENOCARCINOMA = "adenocarcinoma_extrauterine", "Adenocarcinoma, extrauterine"
    ADENOCARCINOMA = "adenocarcinoma", "Adenocarcinoma"


class Category(TextChoices):
    NEGATIVE = "negative", "Negative for intraepithelial lesion or malignancy"
    EPITHELIAL = "epithelial", "Epithelial cell abnormality"
    OTHER = "other", "Other: see the interpretation"


class Result(TextChoices):
    """The one line under which a case is counted: its gravest finding. Mildest first."""

    REJECTED = "rejected", "Rejected"
    UNSATISFACTORY = "unsatisfactory", "Unsatisfactory"
    NILM = "NILM", "NILM"
    ASC_US = "ASC-US", "ASC-US"
    LSIL = "LSIL", "LSIL"
    AGC = "AGC", "Atypical glandular"
    ASC_H = "ASC-H", "ASC-H"
    HSIL = "HSIL", "HSIL"
    AIS = "AIS", "Adenocarcinoma in situ"
    SCC = "SCC", "Squamous carcinoma"
    ADENOCARCINOMA = "adenocarcinoma", "Adenocarcinoma"
    OTHER_MALIGNANCY = "other_malignancy", "Other malignancy"


ADENOCARCINOMAS = [key for key in Glandular.values if key.startswith(Glandular.ADENOCARCINOMA)]
ABNORMAL_RESULTS = Result.values[Result.values.index(Result.ASC_US) :]
HSIL_OR_WORSE = Result.values[Result.values.index(Result.HSIL) :]
