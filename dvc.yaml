# Written by 'make dvc.yaml'. Data sets and their grids are in params.yaml.
stages:
  data-turkana:
    cmd: python src/stage.py data climate turkana
    deps:
      - src/paleoml/credentials.py
      - src/paleoml/datasets/fetching.py
      - src/paleoml/datasets/published/turkana.py
      - src/paleoml/datasets/published/turkana.tsv
      - src/paleoml/datasets/source.py
      - src/paleoml/errors.py
      - src/paleoml/folders.py
      - src/paleoml/names.py
      - src/paleoml/study.py
    outs:
      - data/raw/climate/turkana
  data-miocene-europe:
    cmd: python src/stage.py data distribution miocene-europe
    deps:
      - src/paleoml/credentials.py
      - src/paleoml/datasets/fetching.py
      - src/paleoml/datasets/published/miocene_europe.py
      - src/paleoml/datasets/published/miocene_europe.tsv
      - src/paleoml/datasets/source.py
      - src/paleoml/errors.py
      - src/paleoml/folders.py
      - src/paleoml/study.py
    outs:
      - data/raw/distribution/miocene-europe
  data-living-africa:
    cmd: python src/stage.py data distribution living-africa
    deps:
      - src/paleoml/credentials.py
      - src/paleoml/datasets/fetching.py
      - src/paleoml/datasets/published/living_africa.py
      - src/paleoml/datasets/published/living_africa.tsv
      - src/paleoml/datasets/source.py
      - src/paleoml/errors.py
      - src/paleoml/folders.py
      - src/paleoml/study.py
    outs:
      - data/raw/distribution/living-africa
  data-gorongosa:
    cmd: python src/stage.py data prospecting gorongosa
    deps:
      - src/paleoml/credentials.py
      - src/paleoml/datasets/fetching.py
      - src/paleoml/datasets/published/gorongosa.py
      - src/paleoml/datasets/published/gorongosa.tsv
      - src/paleoml/datasets/source.py
      - src/paleoml/errors.py
      - src/paleoml/folders.py
      - src/paleoml/io/exports.py
      - src/paleoml/io/numerals.py
      - src/paleoml/io/sheets.py
      - src/paleoml/io/tables.py
      - src/paleoml/limits.py
      - src/paleoml/study.py
    outs:
      - data/raw/prospecting/gorongosa
  data-finch-skulls:
    cmd: python src/stage.py data shape finch-skulls
    deps:
      - src/paleoml/credentials.py
      - src/paleoml/datasets/fetching.py
      - src/paleoml/datasets/published/finch_skulls.py
      - src/paleoml/datasets/published/finch_skulls.tsv
      - src/paleoml/datasets/source.py
      - src/paleoml/errors.py
      - src/paleoml/folders.py
      - src/paleoml/study.py
    outs:
      - data/raw/shape/finch-skulls
  data-theropod-teeth:
    cmd: python src/stage.py data taxonomy theropod-teeth
    deps:
      - src/paleoml/credentials.py
      - src/paleoml/datasets/fetching.py
      - src/paleoml/datasets/published/theropod_teeth.py
      - src/paleoml/datasets/published/theropod_teeth.tsv
      - src/paleoml/datasets/source.py
      - src/paleoml/errors.py
      - src/paleoml/folders.py
      - src/paleoml/io/numerals.py
      - src/paleoml/io/sheets.py
      - src/paleoml/io/tables.py
      - src/paleoml/limits.py
      - src/paleoml/study.py
    outs:
      - data/raw/taxonomy/theropod-teeth
  data-bamboo-epidermis:
    cmd: python src/stage.py data taxonomy bamboo-epidermis
    deps:
      - src/paleoml/credentials.py
      - src/paleoml/datasets/fetching.py
      - src/paleoml/datasets/published/bamboo_epidermis.py
      - src/paleoml/datasets/published/bamboo_epidermis.tsv
      - src/paleoml/datasets/source.py
      - src/paleoml/errors.py
      - src/paleoml/folders.py
      - src/paleoml/study.py
    outs:
      - data/raw/taxonomy/bamboo-epidermis
  data-simulated-climate:
    cmd: python src/stage.py data climate simulated-climate
    deps:
      - src/paleoml/credentials.py
      - src/paleoml/datasets/fetching.py
      - src/paleoml/datasets/simulated/climate.py
      - src/paleoml/datasets/source.py
      - src/paleoml/errors.py
      - src/paleoml/folders.py
      - src/paleoml/studies/climate/productivity.py
      - src/paleoml/study.py
    outs:
      - data/raw/climate/simulated-climate
  data-simulated-distribution:
    cmd: python src/stage.py data distribution simulated-distribution
    deps:
      - src/paleoml/credentials.py
      - src/paleoml/datasets/fetching.py
      - src/paleoml/datasets/simulated/distribution.py
      - src/paleoml/datasets/source.py
      - src/paleoml/errors.py
      - src/paleoml/folders.py
      - src/paleoml/study.py
    outs:
      - data/raw/distribution/simulated-distribution
  data-simulated-prospecting:
    cmd: python src/stage.py data prospecting simulated-prospecting
    deps:
      - src/paleoml/credentials.py
      - src/paleoml/datasets/fetching.py
      - src/paleoml/datasets/simulated/landscape.py
      - src/paleoml/datasets/simulated/prospecting.py
      - src/paleoml/datasets/source.py
      - src/paleoml/errors.py
      - src/paleoml/folders.py
      - src/paleoml/io/exports.py
      - src/paleoml/io/grids.py
      - src/paleoml/limits.py
      - src/paleoml/spatial.py
      - src/paleoml/study.py
    outs:
      - data/raw/prospecting/simulated-prospecting
  data-simulated-shape:
    cmd: python src/stage.py data shape simulated-shape
    deps:
      - src/paleoml/credentials.py
      - src/paleoml/datasets/fetching.py
      - src/paleoml/datasets/simulated/shape.py
      - src/paleoml/datasets/source.py
      - src/paleoml/errors.py
      - src/paleoml/folders.py
      - src/paleoml/io/meshes.py
      - src/paleoml/limits.py
      - src/paleoml/study.py
    outs:
      - data/raw/shape/simulated-shape
  data-simulated-taxonomy:
    cmd: python src/stage.py data taxonomy simulated-taxonomy
    deps:
      - src/paleoml/credentials.py
      - src/paleoml/datasets/fetching.py
      - src/paleoml/datasets/simulated/taxonomy.py
      - src/paleoml/datasets/source.py
      - src/paleoml/errors.py
      - src/paleoml/folders.py
      - src/paleoml/study.py
    outs:
      - data/raw/taxonomy/simulated-taxonomy
  validate-climate:
    foreach: ${climate}
    do:
      cmd: python src/stage.py validate climate ${key}
      deps:
        - data/raw/climate/${key}
        - src/paleoml/config.py
        - src/paleoml/configuration.py
        - src/paleoml/errors.py
        - src/paleoml/folders.py
        - src/paleoml/io/grids.py
        - src/paleoml/io/layers.py
        - src/paleoml/io/numerals.py
        - src/paleoml/io/occurrence_cells.py
        - src/paleoml/io/occurrence_columns.py
        - src/paleoml/io/occurrence_layouts.py
        - src/paleoml/io/occurrence_taxa.py
        - src/paleoml/io/occurrences.py
        - src/paleoml/io/sensors.py
        - src/paleoml/io/sheets.py
        - src/paleoml/io/tables.py
        - src/paleoml/limits.py
        - src/paleoml/names.py
        - src/paleoml/project/stages.py
        - src/paleoml/spatial.py
        - src/paleoml/storage.py
        - src/paleoml/studies/climate/config.py
        - src/paleoml/studies/climate/data.py
        - src/paleoml/studies/climate/faunas.py
        - src/paleoml/studies/climate/lists.py
        - src/paleoml/studies/climate/productivity.py
        - src/paleoml/studies/climate/rasters.py
        - src/paleoml/studies/climate/regions.py
        - src/paleoml/studies/climate/suite.py
        - src/paleoml/studies/climate/summaries.py
        - src/paleoml/studies/climate/targets.py
        - src/paleoml/studies/climate/taxon_tables.py
        - src/paleoml/study.py
        - src/paleoml/validation/engine.py
        - src/paleoml/validation/gate.py
        - src/paleoml/validation/outcome.py
        - src/paleoml/validation/rules.py
      params:
        - climate.${key}.inputs
      outs:
        - data/validated/climate/${key}
  train-climate:
    foreach: ${climate}
    do:
      cmd: python src/stage.py train climate ${key}
      deps:
        - data/validated/climate/${key}
        - src/paleoml/bundle.py
        - src/paleoml/bundling.py
        - src/paleoml/config.py
        - src/paleoml/configuration.py
        - src/paleoml/datasets/source.py
        - src/paleoml/errors.py
        - src/paleoml/features.py
        - src/paleoml/folders.py
        - src/paleoml/forest.py
        - src/paleoml/io/exports.py
        - src/paleoml/io/grids.py
        - src/paleoml/io/layers.py
        - src/paleoml/io/numerals.py
        - src/paleoml/io/occurrence_cells.py
        - src/paleoml/io/occurrence_columns.py
        - src/paleoml/io/occurrence_layouts.py
        - src/paleoml/io/occurrence_taxa.py
        - src/paleoml/io/occurrences.py
        - src/paleoml/io/sensors.py
        - src/paleoml/io/sheets.py
        - src/paleoml/io/tables.py
        - src/paleoml/limits.py
        - src/paleoml/manifest.py
        - src/paleoml/names.py
        - src/paleoml/parallel.py
        - src/paleoml/pipeline.py
        - src/paleoml/places.py
        - src/paleoml/project/stages.py
        - src/paleoml/report/pages.py
        - src/paleoml/report/scores.py
        - src/paleoml/report/style.py
        - src/paleoml/report/templates/bundle.html
        - src/paleoml/report/templates/page.html
        - src/paleoml/report/templates/parts.html
        - src/paleoml/results.py
        - src/paleoml/spatial.py
        - src/paleoml/spatial_folds.py
        - src/paleoml/spelling.py
        - src/paleoml/storage.py
        - src/paleoml/studies/climate/baselines.py
        - src/paleoml/studies/climate/candidates.py
        - src/paleoml/studies/climate/config.py
        - src/paleoml/studies/climate/data.py
        - src/paleoml/studies/climate/evaluation.py
        - src/paleoml/studies/climate/faunas.py
        - src/paleoml/studies/climate/figures.py
        - src/paleoml/studies/climate/fitting.py
        - src/paleoml/studies/climate/forests.py
        - src/paleoml/studies/climate/lists.py
        - src/paleoml/studies/climate/model.py
        - src/paleoml/studies/climate/prediction.py
        - src/paleoml/studies/climate/productivity.py
        - src/paleoml/studies/climate/rasters.py
        - src/paleoml/studies/climate/regions.py
        - src/paleoml/studies/climate/regressor.py
        - src/paleoml/studies/climate/scoring.py
        - src/paleoml/studies/climate/search.py
        - src/paleoml/studies/climate/selection.py
        - src/paleoml/studies/climate/summaries.py
        - src/paleoml/studies/climate/targets.py
        - src/paleoml/studies/climate/taxon_models.py
        - src/paleoml/studies/climate/taxon_tables.py
        - src/paleoml/studies/climate/trait_models.py
        - src/paleoml/studies/climate/trends.py
        - src/paleoml/studies/climate/wording.py
        - src/paleoml/studies/climate/workflow.py
        - src/paleoml/study.py
        - src/paleoml/validation/gate.py
        - src/paleoml/validation/outcome.py
        - src/paleoml/validation/rules.py
        - src/paleoml/wording.py
      params:
        - climate.${key}.train
      outs:
        - models/climate/${key}
      metrics:
        - reports/metrics/climate/${key}.json
      plots:
        - reports/plots/climate/${key}.csv:
            template: scatter
            x: score
            y: cell
  validate-distribution:
    foreach: ${distribution}
    do:
      cmd: python src/stage.py validate distribution ${key}
      deps:
        - data/raw/distribution/${key}
        - src/paleoml/config.py
        - src/paleoml/configuration.py
        - src/paleoml/errors.py
        - src/paleoml/folders.py
        - src/paleoml/io/numerals.py
        - src/paleoml/io/occurrence_cells.py
        - src/paleoml/io/occurrence_columns.py
        - src/paleoml/io/occurrence_layouts.py
        - src/paleoml/io/occurrence_taxa.py
        - src/paleoml/io/occurrences.py
        - src/paleoml/io/sheets.py
        - src/paleoml/io/tables.py
        - src/paleoml/limits.py
        - src/paleoml/names.py
        - src/paleoml/project/stages.py
        - src/paleoml/storage.py
        - src/paleoml/studies/distribution/assemblages.py
        - src/paleoml/studies/distribution/config.py
        - src/paleoml/studies/distribution/data.py
        - src/paleoml/studies/distribution/suite.py
        - src/paleoml/study.py
        - src/paleoml/validation/engine.py
        - src/paleoml/validation/gate.py
        - src/paleoml/validation/outcome.py
        - src/paleoml/validation/rules.py
      params:
        - distribution.${key}.inputs
      outs:
        - data/validated/distribution/${key}
  train-distribution:
    foreach: ${distribution}
    do:
      cmd: python src/stage.py train distribution ${key}
      deps:
        - data/validated/distribution/${key}
        - src/paleoml/bundle.py
        - src/paleoml/bundling.py
        - src/paleoml/config.py
        - src/paleoml/configuration.py
        - src/paleoml/datasets/source.py
        - src/paleoml/errors.py
        - src/paleoml/features.py
        - src/paleoml/folders.py
        - src/paleoml/io/exports.py
        - src/paleoml/io/numerals.py
        - src/paleoml/io/occurrence_cells.py
        - src/paleoml/io/occurrence_columns.py
        - src/paleoml/io/occurrence_layouts.py
        - src/paleoml/io/occurrence_taxa.py
        - src/paleoml/io/occurrences.py
        - src/paleoml/io/sheets.py
        - src/paleoml/io/tables.py
        - src/paleoml/limits.py
        - src/paleoml/manifest.py
        - src/paleoml/names.py
        - src/paleoml/parallel.py
        - src/paleoml/pipeline.py
        - src/paleoml/places.py
        - src/paleoml/project/stages.py
        - src/paleoml/report/pages.py
        - src/paleoml/report/plots.py
        - src/paleoml/report/scores.py
        - src/paleoml/report/style.py
        - src/paleoml/report/templates/bundle.html
        - src/paleoml/report/templates/page.html
        - src/paleoml/report/templates/parts.html
        - src/paleoml/results.py
        - src/paleoml/spatial.py
        - src/paleoml/storage.py
        - src/paleoml/studies/distribution/assemblages.py
        - src/paleoml/studies/distribution/calibration.py
        - src/paleoml/studies/distribution/config.py
        - src/paleoml/studies/distribution/context.py
        - src/paleoml/studies/distribution/cooccurrence.py
        - src/paleoml/studies/distribution/data.py
        - src/paleoml/studies/distribution/ecology.py
        - src/paleoml/studies/distribution/figures.py
        - src/paleoml/studies/distribution/findings.py
        - src/paleoml/studies/distribution/indeterminate.py
        - src/paleoml/studies/distribution/measures.py
        - src/paleoml/studies/distribution/model.py
        - src/paleoml/studies/distribution/narrative.py
        - src/paleoml/studies/distribution/neighbours.py
        - src/paleoml/studies/distribution/prediction.py
        - src/paleoml/studies/distribution/ranking.py
        - src/paleoml/studies/distribution/selection.py
        - src/paleoml/studies/distribution/wmf.py
        - src/paleoml/studies/distribution/workflow.py
        - src/paleoml/study.py
        - src/paleoml/validation/gate.py
        - src/paleoml/validation/outcome.py
        - src/paleoml/validation/rules.py
        - src/paleoml/wording.py
      params:
        - distribution.${key}.train
      outs:
        - models/distribution/${key}
      metrics:
        - reports/metrics/distribution/${key}.json
      plots:
        - reports/plots/distribution/${key}.csv:
            template: scatter
            x: score
            y: cell
  validate-prospecting:
    foreach: ${prospecting}
    do:
      cmd: python src/stage.py validate prospecting ${key}
      deps:
        - data/raw/prospecting/${key}
        - src/paleoml/config.py
        - src/paleoml/configuration.py
        - src/paleoml/errors.py
        - src/paleoml/folders.py
        - src/paleoml/io/areas.py
        - src/paleoml/io/grids.py
        - src/paleoml/io/layers.py
        - src/paleoml/io/numerals.py
        - src/paleoml/io/points.py
        - src/paleoml/io/rasters.py
        - src/paleoml/io/sensors.py
        - src/paleoml/io/sheets.py
        - src/paleoml/io/tables.py
        - src/paleoml/io/vectors.py
        - src/paleoml/limits.py
        - src/paleoml/parallel.py
        - src/paleoml/project/stages.py
        - src/paleoml/spatial.py
        - src/paleoml/studies/prospecting/config.py
        - src/paleoml/studies/prospecting/data.py
        - src/paleoml/studies/prospecting/outcomes.py
        - src/paleoml/studies/prospecting/sampling.py
        - src/paleoml/studies/prospecting/scenes.py
        - src/paleoml/studies/prospecting/suite.py
        - src/paleoml/study.py
        - src/paleoml/validation/engine.py
        - src/paleoml/validation/gate.py
        - src/paleoml/validation/outcome.py
        - src/paleoml/validation/rules.py
      params:
        - prospecting.${key}.inputs
      outs:
        - data/validated/prospecting/${key}
  train-prospecting:
    foreach: ${prospecting}
    do:
      cmd: python src/stage.py train prospecting ${key}
      deps:
        - data/validated/prospecting/${key}
        - src/paleoml/bundle.py
        - src/paleoml/bundling.py
        - src/paleoml/config.py
        - src/paleoml/configuration.py
        - src/paleoml/datasets/source.py
        - src/paleoml/errors.py
        - src/paleoml/features.py
        - src/paleoml/folders.py
        - src/paleoml/io/areas.py
        - src/paleoml/io/exports.py
        - src/paleoml/io/geoexports.py
        - src/paleoml/io/grids.py
        - src/paleoml/io/layers.py
        - src/paleoml/io/numerals.py
        - src/paleoml/io/points.py
        - src/paleoml/io/rasters.py
        - src/paleoml/io/sensors.py
        - src/paleoml/io/sheets.py
        - src/paleoml/io/tables.py
        - src/paleoml/io/vectors.py
        - src/paleoml/limits.py
        - src/paleoml/manifest.py
        - src/paleoml/parallel.py
        - src/paleoml/pipeline.py
        - src/paleoml/places.py
        - src/paleoml/project/stages.py
        - src/paleoml/report/pages.py
        - src/paleoml/report/scores.py
        - src/paleoml/report/style.py
        - src/paleoml/report/templates/bundle.html
        - src/paleoml/report/templates/page.html
        - src/paleoml/report/templates/parts.html
        - src/paleoml/results.py
        - src/paleoml/spatial.py
        - src/paleoml/spatial_folds.py
        - src/paleoml/storage.py
        - src/paleoml/studies/prospecting/candidates.py
        - src/paleoml/studies/prospecting/classifier.py
        - src/paleoml/studies/prospecting/clustering.py
        - src/paleoml/studies/prospecting/config.py
        - src/paleoml/studies/prospecting/confusion.py
        - src/paleoml/studies/prospecting/data.py
        - src/paleoml/studies/prospecting/descriptors.py
        - src/paleoml/studies/prospecting/evaluation.py
        - src/paleoml/studies/prospecting/fieldkit.py
        - src/paleoml/studies/prospecting/figures.py
        - src/paleoml/studies/prospecting/fitting.py
        - src/paleoml/studies/prospecting/gain.py
        - src/paleoml/studies/prospecting/importance.py
        - src/paleoml/studies/prospecting/map.html.jinja
        - src/paleoml/studies/prospecting/mapping.py
        - src/paleoml/studies/prospecting/model.py
        - src/paleoml/studies/prospecting/narrative.py
        - src/paleoml/studies/prospecting/outcomes.py
        - src/paleoml/studies/prospecting/patches.py
        - src/paleoml/studies/prospecting/pictures.py
        - src/paleoml/studies/prospecting/replication.py
        - src/paleoml/studies/prospecting/sampling.py
        - src/paleoml/studies/prospecting/scenes.py
        - src/paleoml/studies/prospecting/webmap.py
        - src/paleoml/studies/prospecting/workflow.py
        - src/paleoml/study.py
        - src/paleoml/validation/gate.py
        - src/paleoml/validation/outcome.py
        - src/paleoml/validation/rules.py
        - src/paleoml/wording.py
      params:
        - prospecting.${key}.train
      outs:
        - models/prospecting/${key}
      metrics:
        - reports/metrics/prospecting/${key}.json
      plots:
        - reports/plots/prospecting/${key}.csv:
            template: scatter
            x: score
            y: cell
  validate-shape:
    foreach: ${shape}
    do:
      cmd: python src/stage.py validate shape ${key}
      deps:
        - data/raw/shape/${key}
        - src/paleoml/config.py
        - src/paleoml/configuration.py
        - src/paleoml/errors.py
        - src/paleoml/folders.py
        - src/paleoml/io/meshes.py
        - src/paleoml/io/numerals.py
        - src/paleoml/io/sheets.py
        - src/paleoml/io/tables.py
        - src/paleoml/limits.py
        - src/paleoml/names.py
        - src/paleoml/parallel.py
        - src/paleoml/project/stages.py
        - src/paleoml/spelling.py
        - src/paleoml/studies/shape/config.py
        - src/paleoml/studies/shape/data.py
        - src/paleoml/studies/shape/duplicates.py
        - src/paleoml/studies/shape/suite.py
        - src/paleoml/studies/shape/surface.py
        - src/paleoml/study.py
        - src/paleoml/validation/engine.py
        - src/paleoml/validation/gate.py
        - src/paleoml/validation/outcome.py
        - src/paleoml/validation/rules.py
      params:
        - shape.${key}.inputs
      outs:
        - data/validated/shape/${key}
  features-shape:
    foreach: ${shape}
    do:
      cmd: python src/stage.py features shape ${key}
      deps:
        - data/validated/shape/${key}
        - src/paleoml/config.py
        - src/paleoml/configuration.py
        - src/paleoml/errors.py
        - src/paleoml/features.py
        - src/paleoml/folders.py
        - src/paleoml/io/meshes.py
        - src/paleoml/io/numerals.py
        - src/paleoml/io/sheets.py
        - src/paleoml/io/tables.py
        - src/paleoml/limits.py
        - src/paleoml/parallel.py
        - src/paleoml/places.py
        - src/paleoml/project/stages.py
        - src/paleoml/spelling.py
        - src/paleoml/storage.py
        - src/paleoml/studies/shape/config.py
        - src/paleoml/studies/shape/data.py
        - src/paleoml/studies/shape/duplicates.py
        - src/paleoml/studies/shape/features.py
        - src/paleoml/studies/shape/harmonics.py
        - src/paleoml/studies/shape/signatures.py
        - src/paleoml/studies/shape/surface.py
        - src/paleoml/studies/shape/topology.py
        - src/paleoml/studies/shape/transport.py
        - src/paleoml/study.py
      params:
        - shape.${key}.features
      outs:
        - data/features/shape/${key}
  train-shape:
    foreach: ${shape}
    do:
      cmd: python src/stage.py train shape ${key}
      deps:
        - data/validated/shape/${key}
        - data/features/shape/${key}
        - src/paleoml/bundle.py
        - src/paleoml/bundling.py
        - src/paleoml/config.py
        - src/paleoml/configuration.py
        - src/paleoml/datasets/source.py
        - src/paleoml/errors.py
        - src/paleoml/features.py
        - src/paleoml/folders.py
        - src/paleoml/io/exports.py
        - src/paleoml/io/meshes.py
        - src/paleoml/io/numerals.py
        - src/paleoml/io/sheets.py
        - src/paleoml/io/tables.py
        - src/paleoml/limits.py
        - src/paleoml/manifest.py
        - src/paleoml/names.py
        - src/paleoml/ordination.py
        - src/paleoml/parallel.py
        - src/paleoml/pipeline.py
        - src/paleoml/places.py
        - src/paleoml/project/stages.py
        - src/paleoml/reliability.py
        - src/paleoml/report/pages.py
        - src/paleoml/report/plots.py
        - src/paleoml/report/scores.py
        - src/paleoml/report/style.py
        - src/paleoml/report/templates/bundle.html
        - src/paleoml/report/templates/page.html
        - src/paleoml/report/templates/parts.html
        - src/paleoml/results.py
        - src/paleoml/spelling.py
        - src/paleoml/splits.py
        - src/paleoml/storage.py
        - src/paleoml/studies/shape/candidates.py
        - src/paleoml/studies/shape/config.py
        - src/paleoml/studies/shape/data.py
        - src/paleoml/studies/shape/duplicates.py
        - src/paleoml/studies/shape/evaluation.py
        - src/paleoml/studies/shape/evidence.py
        - src/paleoml/studies/shape/features.py
        - src/paleoml/studies/shape/figures.py
        - src/paleoml/studies/shape/harmonics.py
        - src/paleoml/studies/shape/identifier.py
        - src/paleoml/studies/shape/kernels.py
        - src/paleoml/studies/shape/places.py
        - src/paleoml/studies/shape/portraits.py
        - src/paleoml/studies/shape/scoring.py
        - src/paleoml/studies/shape/signatures.py
        - src/paleoml/studies/shape/suite.py
        - src/paleoml/studies/shape/surface.py
        - src/paleoml/studies/shape/topology.py
        - src/paleoml/studies/shape/transport.py
        - src/paleoml/studies/shape/variational.py
        - src/paleoml/studies/shape/wording.py
        - src/paleoml/studies/shape/workflow.py
        - src/paleoml/study.py
        - src/paleoml/validation/gate.py
        - src/paleoml/validation/outcome.py
        - src/paleoml/validation/rules.py
        - src/paleoml/wording.py
      params:
        - shape.${key}.train
      outs:
        - models/shape/${key}
      metrics:
        - reports/metrics/shape/${key}.json
      plots:
        - reports/plots/shape/${key}.csv:
            template: scatter
            x: score
            y: cell
  validate-taxonomy:
    foreach: ${taxonomy}
    do:
      cmd: python src/stage.py validate taxonomy ${key}
      deps:
        - data/raw/taxonomy/${key}
        - src/paleoml/config.py
        - src/paleoml/configuration.py
        - src/paleoml/errors.py
        - src/paleoml/folders.py
        - src/paleoml/io/numerals.py
        - src/paleoml/io/sheets.py
        - src/paleoml/io/tables.py
        - src/paleoml/limits.py
        - src/paleoml/names.py
        - src/paleoml/project/stages.py
        - src/paleoml/spelling.py
        - src/paleoml/splits.py
        - src/paleoml/storage.py
        - src/paleoml/studies/taxonomy/cells.py
        - src/paleoml/studies/taxonomy/columns.py
        - src/paleoml/studies/taxonomy/config.py
        - src/paleoml/studies/taxonomy/data.py
        - src/paleoml/studies/taxonomy/giveaways.py
        - src/paleoml/studies/taxonomy/ranks.py
        - src/paleoml/studies/taxonomy/suite.py
        - src/paleoml/studies/taxonomy/traits.py
        - src/paleoml/study.py
        - src/paleoml/validation/engine.py
        - src/paleoml/validation/gate.py
        - src/paleoml/validation/outcome.py
        - src/paleoml/validation/rules.py
      params:
        - taxonomy.${key}.inputs
      outs:
        - data/validated/taxonomy/${key}
  train-taxonomy:
    foreach: ${taxonomy}
    do:
      cmd: python src/stage.py train taxonomy ${key}
      deps:
        - data/validated/taxonomy/${key}
        - src/paleoml/bundle.py
        - src/paleoml/bundling.py
        - src/paleoml/config.py
        - src/paleoml/configuration.py
        - src/paleoml/datasets/source.py
        - src/paleoml/errors.py
        - src/paleoml/features.py
        - src/paleoml/folders.py
        - src/paleoml/forest.py
        - src/paleoml/io/exports.py
        - src/paleoml/io/numerals.py
        - src/paleoml/io/sheets.py
        - src/paleoml/io/tables.py
        - src/paleoml/limits.py
        - src/paleoml/manifest.py
        - src/paleoml/names.py
        - src/paleoml/ordination.py
        - src/paleoml/parallel.py
        - src/paleoml/pipeline.py
        - src/paleoml/places.py
        - src/paleoml/project/stages.py
        - src/paleoml/reliability.py
        - src/paleoml/report/pages.py
        - src/paleoml/report/plots.py
        - src/paleoml/report/scores.py
        - src/paleoml/report/style.py
        - src/paleoml/report/templates/bundle.html
        - src/paleoml/report/templates/page.html
        - src/paleoml/report/templates/parts.html
        - src/paleoml/results.py
        - src/paleoml/spelling.py
        - src/paleoml/splits.py
        - src/paleoml/storage.py
        - src/paleoml/studies/taxonomy/audit.py
        - src/paleoml/studies/taxonomy/cells.py
        - src/paleoml/studies/taxonomy/classifiers.py
        - src/paleoml/studies/taxonomy/columns.py
        - src/paleoml/studies/taxonomy/config.py
        - src/paleoml/studies/taxonomy/data.py
        - src/paleoml/studies/taxonomy/discriminants.py
        - src/paleoml/studies/taxonomy/encoding.py
        - src/paleoml/studies/taxonomy/evaluation.py
        - src/paleoml/studies/taxonomy/extra_trees.py
        - src/paleoml/studies/taxonomy/figures.py
        - src/paleoml/studies/taxonomy/findings.py
        - src/paleoml/studies/taxonomy/giveaways.py
        - src/paleoml/studies/taxonomy/grouping.py
        - src/paleoml/studies/taxonomy/identifier.py
        - src/paleoml/studies/taxonomy/key.py
        - src/paleoml/studies/taxonomy/model.py
        - src/paleoml/studies/taxonomy/phenetics.py
        - src/paleoml/studies/taxonomy/protocol.py
        - src/paleoml/studies/taxonomy/published.py
        - src/paleoml/studies/taxonomy/ranks.py
        - src/paleoml/studies/taxonomy/sample.py
        - src/paleoml/studies/taxonomy/search.py
        - src/paleoml/studies/taxonomy/selection.py
        - src/paleoml/studies/taxonomy/training.py
        - src/paleoml/studies/taxonomy/traits.py
        - src/paleoml/studies/taxonomy/trust.py
        - src/paleoml/studies/taxonomy/wording.py
        - src/paleoml/studies/taxonomy/workflow.py
        - src/paleoml/study.py
        - src/paleoml/validation/gate.py
        - src/paleoml/validation/outcome.py
        - src/paleoml/validation/rules.py
        - src/paleoml/wording.py
      params:
        - taxonomy.${key}.train
      outs:
        - models/taxonomy/${key}
      metrics:
        - reports/metrics/taxonomy/${key}.json
      plots:
        - reports/plots/taxonomy/${key}.csv:
            template: scatter
            x: score
            y: cell
  report:
    cmd: python src/stage.py report
    deps:
      - data/validated
      - models
      - params.yaml
      - src/paleoml/bundle.py
      - src/paleoml/config.py
      - src/paleoml/configuration.py
      - src/paleoml/datasets/source.py
      - src/paleoml/errors.py
      - src/paleoml/folders.py
      - src/paleoml/limits.py
      - src/paleoml/manifest.py
      - src/paleoml/places.py
      - src/paleoml/project/layout.py
      - src/paleoml/project/overview.py
      - src/paleoml/project/stages.py
      - src/paleoml/report/pages.py
      - src/paleoml/report/templates/overview.html
      - src/paleoml/report/templates/page.html
      - src/paleoml/report/templates/parts.html
      - src/paleoml/storage.py
      - src/paleoml/study.py
      - src/paleoml/validation/gate.py
      - src/paleoml/validation/outcome.py
      - src/paleoml/validation/rules.py
      - src/paleoml/wording.py
    outs:
      - reports/index.html
