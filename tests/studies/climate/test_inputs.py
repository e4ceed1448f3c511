import numpy as np
import pandas as pd
import pytest
import rasterio

import paleoml
from paleoml.errors import PaleomlError
from paleoml.studies.climate.config import PredictOptions
from paleoml.studies.climate.predict import read_faunas


def assert_same(one, other):
    np.testing.assert_allclose(one.y, other.y)
    np.testing.assert_array_equal(one.presence.toarray(), other.presence.toarray())
    np.testing.assert_allclose(one.catalogue.traits, other.catalogue.traits)


def write_raster(path, layers, west=0):
    """Whole-degree cells from `west` to 50° E and from 20° S to 20° N."""
    profile = {
        "crs": "EPSG:4326",
        "transform": rasterio.Affine(1, 0, west, 0, -1, 20),
        "nodata": -32768,
    }
    size = {"width": 50 - west, "height": 40, "count": len(layers), "dtype": "int16"}
    with rasterio.open(path, "w", driver="GTiff", **profile, **size) as raster:
        for band, (name, formula) in enumerate(layers.items(), 1):
            lon, lat = np.meshgrid(np.arange(west, 50), np.arange(19, -21, -1))
            raster.write(formula(lon, lat).astype("int16"), band)
            raster.set_band_description(band, name)
    return path


WORLDCLIM = {"bio1": lambda lon, lat: 200 + lat, "bio12": lambda lon, lat: 40 * lon + lat}


def test_files_as_people_save_them_read_alike(simulated, files):
    sites, found, traits = map(files.read, ["sites", "occurrences", "traits"])
    sites = sites.rename(columns={"lon": "Longitude", "lat": "LAT", "npp": "NPP (g/m2/yr)"})
    files.write("sites", sites.assign(site=sites["site"].str.lower()), sep=";", decimal=",")
    wide = pd.crosstab(found["site"], found["taxon"].str.upper()).reset_index()
    files.write("occurrences", wide, sep="\t")
    traits = traits.assign(taxon=traits["taxon"].str.lower() + " ", family="Simulidae")
    files.write("traits", traits.assign(diet=traits["diet"].str.title())[::-1])
    assert_same(files.load().modern, simulated.load().modern)


def test_one_table_without_ids_may_hold_both_sites_and_taxa(simulated, files):
    sites, found = files.read("sites"), files.read("occurrences")
    table = sites.join(pd.crosstab(found["site"], found["taxon"]), on="site").drop(columns="site")
    both = files.write("both", table)
    assert_same(files.load(sites=both, occurrences=both).modern, simulated.load().modern)


def test_a_wide_table_without_ids_is_paired_with_the_sites_by_row(simulated, files):
    found = files.read("occurrences")
    files.write(
        "occurrences", pd.crosstab(found["site"], found["taxon"]).loc[found["site"].unique()]
    )
    data = files.load()
    assert_same(data.modern, simulated.load().modern)
    assert (
        "occurrences.csv names no sites: its rows were paired with sites.csv's." in files.account()
    )


def test_counted_samples_are_pooled_where_the_target_is_by_site(simulated, files):
    found = files.read("occurrences").assign(count=2)
    files.write("occurrences", pd.concat([found.assign(sample=trap) for trap in ("a", "b")]))
    assert_same(files.load().modern, simulated.load().modern)


def test_site_names_match_as_they_do_within_a_file(simulated, files):
    sites = files.read("sites")
    files.write("sites", sites.assign(site=sites["site"].str.replace(" ", "_") + "."))
    assert_same(files.load().modern, simulated.load().modern)


def test_ids_and_geological_ages_are_no_traits(simulated, files):
    traits = files.read("traits")
    rows = np.arange(len(traits))
    files.write("traits", traits.assign(SIDNUM=20_000 + 3 * rows[::-1], MaxAge_Ma=rows % 7 / 2))
    assert_same(files.load().modern, simulated.load().modern)


def test_species_traits_roll_up_to_genera(simulated, files):
    traits = files.read("traits")
    species = [
        traits.assign(species=name, lophs=traits["lophs"] + shift)
        for name, shift in [("major", 1), ("minor", -1)]
    ]
    files.write("traits", pd.concat(species).rename(columns={"taxon": "genus"}))
    assert_same(files.load().modern, simulated.load().modern)


def test_named_traits_are_averaged_over_a_table_of_records(simulated, files):
    traits = files.read("traits")
    records = [traits.assign(lophs=traits["lophs"] + shift, locality=shift) for shift in (-1, 1)]
    files.write("traits", pd.concat(records))
    named = ["Crown height", "lophs", "mass_kg", "diet"]
    assert_same(files.load(use_traits=named).modern, simulated.load().modern)


def test_a_genus_takes_the_relative_of_its_species(files):
    first, second, third = files.read("traits")["taxon"][:3]
    rows = [(f"{first} major", second), (f"{second} major", first), (second, f"{third} minor")]
    files.write("relatives", pd.DataFrame(rows, columns=["Taxon", "Nearest living relative"]))
    catalogue = files.load(relatives=files["relatives"]).modern.catalogue
    found = catalogue.listed_relatives([first, second, third])
    assert found.tolist() == [catalogue.taxa.index(second), catalogue.taxa.index(third), -1]


def test_region_filters_use_any_column(simulated):
    kept = simulated.load(region=["lat > 0 and Precipitation <= 900", "lon < 12"]).usable_sites
    expected = simulated.read("sites").query("(lat > 0 and precipitation <= 900) or lon < 12")
    assert kept["site"].tolist() == expected["site"].tolist()


def test_rasters_are_sampled_and_converted(files):
    raster = write_raster(files.folder / "bio.tif", WORLDCLIM)
    sites = files.read("sites").query("lon % 1 > 0 and lat % 1 > 0")
    files.write("sites", sites)
    lon, lat = np.floor(sites[["lon", "lat"]].to_numpy().T)
    warmth = files.load(raster=raster, target="BIO_1", units="°C × 10").target
    np.testing.assert_allclose(warmth.values, 20 + lat / 10)
    assert warmth.units == "°C"
    layers = {"temperature": "bio1", "temperature_units": "C*10", "precipitation": "bio12"}
    npp = files.load(raster=raster, **layers).target.values
    by_warmth = 3000 / (1 + np.exp(1.315 - 0.119 * (20 + lat / 10)))
    by_rain = 3000 * (1 - np.exp(-0.000664 * (40 * lon + lat)))
    np.testing.assert_allclose(npp, np.minimum(by_warmth, by_rain))


def test_sites_off_the_raster_or_at_sea_are_left_out_with_a_warning(files):
    (folder := files.folder / "worldclim").mkdir()
    write_raster(folder / "wc2.1_10m_bio_1.tif", {"": WORLDCLIM["bio1"]})
    at_sea = {"": lambda lon, lat: np.where(lon >= 35, -32768, 40 * lon)}
    write_raster(folder / "wc2.1_10m_bio_12.tif", at_sea, west=15)
    report = paleoml.validate("climate", **files.inputs(raster=folder, target="bio12", units="mm"))
    lost = len(files.read("sites").query("lon < 15 or lon >= 35"))
    assert f"{lost} of the sites had no bio12" in str(report.warnings[0])


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"target": "bio1"}, "does not state the units of bio1. Give --units"),
        ({"target": "bio1", "units": "C"}, r"WorldClim 1 gives temperatures as C\*10"),
        ({"target": "bio1", "units": "mm"}, "bio1 is measured in °C, not mm"),
        ({"target": "bio5", "units": "C*10"}, "looks like degrees, not tenths"),
        ({"target": "bio13", "units": "mm"}, "has no layer 'bio13'"),
    ],
)
def test_raster_units_and_layers_are_checked(files, inputs, message):
    raster = write_raster(files.folder / "bio.tif", WORLDCLIM | {"bio5": lambda lon, lat: 20 + lat})
    with pytest.raises(PaleomlError, match=message):
        paleoml.validate("climate", **files.inputs(raster=raster, **inputs))


@pytest.mark.parametrize(
    ("name", "column", "value", "message"),
    [
        ("sites", "lat", 95, r"sites.csv.*row 4.*lat is 95.*not swapped"),
        ("sites", "site", "s1", r"sites.csv.*2, 4.*Keep one row for each site"),
        ("sites", "npp", "wet", r"sites.csv, row 4: npp is 'wet', which is not a number"),
        ("traits", "lophs", "two", r"traits.csv, row 4: lophs is 'two', which is not a number"),
        ("fossils", "age", -3, r"fossils.csv.*row 4.*millions of years"),
    ],
)
def test_a_bad_value_stops_training(files, name, column, value, message):
    table = files.read(name).astype(object)
    table.loc[2, column] = value
    files.write(name, table)
    with pytest.raises(PaleomlError, match=message):
        paleoml.validate("climate", **files.inputs(fossils=files["fossils"]))


@pytest.mark.parametrize(
    ("name", "column", "message"),
    [
        ("sites", "site", "only 0 sites lie in the region and have both npp and taxa"),
        ("traits", "taxon", "70 of the 70 living taxa have no row"),
    ],
)
def test_files_that_do_not_join_stop_training(files, name, column, message):
    table = files.read(name)
    files.write(name, table.assign(**{column: "Other" + table[column]}))
    with pytest.raises(PaleomlError, match=message):
        paleoml.validate("climate", **files.inputs(fossils=files["fossils"]))


def test_a_taxon_with_two_sets_of_traits_is_refused(files):
    traits = files.read("traits")
    files.write("traits", pd.concat([traits, traits[:1].assign(lophs=7)]))
    with pytest.raises(PaleomlError, match=r"rows 2, 142: Simu\w+ is listed with different traits"):
        files.load()


@pytest.mark.parametrize(
    ("rain", "per_mm", "warmth", "convert"),
    [
        ("precipitation (cm)", 0.1, "temperature", lambda c: c),
        ("precipitation_m", 0.001, "temperature [°F]", lambda c: c * 1.8 + 32),
        ("Precipitation (inches/year)", 1 / 25.4, "temperature (K)", lambda c: c + 273.15),
        ("precipitation", 1, "temperature (°C x 10)", lambda c: c * 10),
    ],
)
def test_units_in_headers_are_converted(files, rain, per_mm, warmth, convert):
    sites = files.read("sites")
    given = {rain: sites["precipitation"] * per_mm, warmth: convert(sites["temperature"])}
    files.write("sites", sites[["site", "lon", "lat"]].assign(**given))
    npp = files.load(temperature="temperature", precipitation="precipitation").target
    np.testing.assert_allclose(npp.values, sites["npp"], atol=0.51)
    rainfall = files.load(target="precipitation", units="mm").target
    assert rainfall.label.lower() == "precipitation (mm)"
    np.testing.assert_allclose(rainfall.values, sites["precipitation"])


@pytest.mark.parametrize(("name", "column"), [("traits", "lophs"), ("sites", "npp")])
def test_a_missing_value_code_reads_as_a_blank(files, name, column):
    table = files.read(name)
    files.write(name, table.assign(**{column: table[column].mask(table.index == 2)}))
    blank = files.load().modern
    files.write(name, table.assign(**{column: table[column].mask(table.index == 2, -9999)}))
    assert_same(files.load().modern, blank)


def test_rows_of_traits_that_name_no_taxon_are_left_out(simulated, files):
    traits = files.read("traits")
    unnamed = traits[:3].assign(taxon=["indet. indet.", "indet. indet.", "gen. sp."])
    files.write("traits", pd.concat([traits, unnamed]))
    assert_same(files.load().modern, simulated.load().modern)
    assert "rows 142, 143, 144, where no taxon is named" in files.account()


def test_positions_in_degrees_and_minutes_are_read(files):
    sites = files.read("sites").query("lat > 0")
    files.write("sites", sites.assign(lat=[f"{lat:.0f}°30'00\"" for lat in sites["lat"] // 1]))
    np.testing.assert_allclose(files.load().lonlat[:, 1], sites["lat"] // 1 + 0.5)


def test_chelsa_layers_are_found_by_their_number(files):
    (folder := files.folder / "chelsa").mkdir()
    for number in (1, 10, 12):
        layer = {"": lambda lon, lat, number=number: 100 + number + 0 * lon}
        write_raster(folder / f"CHELSA_bio10_{number:02}.tif", layer)
    for target, units, value in [
        ("bio12", "mm", 112),
        ("bio10_12", "mm", 112),
        ("bio10", "C*10", 11),
        ("bio1", "C*10", 10.1),
    ]:
        values = files.load(raster=folder, target=target, units=units).target.values
        np.testing.assert_allclose(values, value)


def test_predict_remembers_the_ignored_columns(files):
    model = files.train({"method": "trait-linear"}, ignore=["Caverna"]).model
    found = files.read("occurrences")
    wide = pd.crosstab(found["site"], found["taxon"]).reset_index()
    path = files.write("wide", wide.assign(Caverna=np.arange(len(wide)) % 2))
    assert "Caverna" not in read_faunas(model, path, PredictOptions())[1].occurrences.taxa
