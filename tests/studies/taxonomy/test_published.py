"""The study on real teeth and bamboos."""

from paleoml.studies.taxonomy.config import PUBLISHED, Inputs, Settings
from paleoml.studies.taxonomy.inputs.data import load
from paleoml.studies.taxonomy.train import train


def trained(path, **inputs):
    # One cell for each published method keeps the test short.
    one = {"lr": {"c": 10}, "knn": {"neighbours": 3}, "cart": {"min_leaf": 1}, "svm": {"c": 10}}
    result = train(load(Inputs(specimens=path, **inputs)), Settings(repeats=1, grid=one))
    return result, result.tables["methods"].set_index("method")["accuracy"]


def test_the_untouched_workbook_needs_only_a_label_and_a_group(published):
    path = published("theropod-teeth") / "teeth.xlsx"
    data = load(Inputs(specimens=path, label=["(Species)", "Clade"], group="Specimen"))
    assert len(data.names) == 1371
    assert (data.names["(Species)"] == "Tyrannosaurus rex").sum() == 136
    roles = data.columns.set_index("column")["used_as"]
    assert set(roles[:"Position (2)"]) == {"label", "group", "left out"}
    assert roles["Type"] == "context"
    assert roles["CBL":"(DDL/CH)*100"].value_counts().to_dict() == {
        "quantitative": 38,
        "qualitative": 2,
    }


def test_teeth_of_36_classes_in_random_folds(published):
    path = published("theropod-teeth") / "36-classes.csv"
    _, scores = trained(path, label="TaxonToothtype", keep="Epoch")
    assert scores["saved"] >= 0.81
    assert scores["saved"] > scores[list(PUBLISHED)].max() + 0.05


def test_teeth_of_26_labels_grouped_by_specimen(published):
    path = published("theropod-teeth") / "26-genera.csv"
    data = load(Inputs(specimens=path, label="Taxa (Genus)", group="Specimen"))
    result = train(data, Settings(method="ensemble", grid={"lr": {"c": 10}}))
    assert len(result.model.ranks[0].classes) == 26
    assert result.metrics["accuracy_taxa_genus"] >= 0.76
    # Four seeds gave 0.950 to 0.966. A few withheld genera that have twins make most of the errors.
    assert result.metrics["ok_right"] >= 0.945
    assert result.metrics["ok_share"] > 0.2


def test_bamboos_are_named_without_their_specimen_names(published):
    result, scores = trained(
        published("bamboo-epidermis") / "leaves.xlsx", label="Species", ignore="Habit"
    )
    assert {trait.column[:3] for trait in result.model.traits} == {"ab_", "ad_"}
    assert scores["saved"] > max(0.5, scores["cart"])
