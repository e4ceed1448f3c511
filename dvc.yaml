# The pipeline: check -> data -> validate -> [features] -> train -> report.
# Data sets and their grids are in params.yaml. No training depends on src/paleoml/report.
stages:
  # Stops before a user's file or a colleague's correction is lost, and notes libraries' versions.
  check:
    cmd: python src/stage.py check
    always_changed: true
    outs:
      - data/versions: {persist: true}

  published:
    foreach: ${published}
    do:
      cmd: python src/stage.py data ${item} ${key}
      deps: [data/versions/datasets.json, src/paleoml/datasets/source.py, src/paleoml/datasets/published]
      outs: ["data/raw/${item}/${key}"]
  simulated:
    foreach: [climate, distribution, prospecting, shape, taxonomy]
    do:
      cmd: python src/stage.py data ${item} simulated-${item}
      deps: [data/versions/datasets.json, src/paleoml/datasets/source.py, src/paleoml/datasets/simulated]
      outs: ["data/raw/${item}/simulated-${item}"]

  validate-climate:
    foreach: ${climate}
    do:
      cmd: python src/stage.py validate climate ${key}
      deps: ["data/raw/climate/${key}", data/versions/climate.json, data/versions/validation.json,
             src/paleoml/studies/climate, src/paleoml/core, src/paleoml/io, src/paleoml/validation]
      params: ["climate.${key}.inputs"]
      outs: ["data/validated/climate/${key}"]
  train-climate:
    foreach: ${climate}
    do:
      cmd: python src/stage.py train climate ${key}
      deps: ["data/validated/climate/${key}", data/versions/climate.json, src/paleoml/spatial_folds.py,
             src/paleoml/studies/climate, src/paleoml/core, src/paleoml/io,
             src/paleoml/modelling, src/paleoml/bundle]
      params: ["climate.${key}.train"]
      outs: ["models/climate/${key}"]
      metrics: ["reports/metrics/climate/${key}.json"]
      plots:
        - reports/plots/climate/${key}.csv: &cells {template: scatter, x: score, y: cell}

  validate-distribution:
    foreach: ${distribution}
    do:
      cmd: python src/stage.py validate distribution ${key}
      deps: ["data/raw/distribution/${key}", data/versions/distribution.json, data/versions/validation.json,
             src/paleoml/studies/distribution, src/paleoml/core, src/paleoml/io, src/paleoml/validation]
      params: ["distribution.${key}.inputs"]
      outs: ["data/validated/distribution/${key}"]
  train-distribution:
    foreach: ${distribution}
    do:
      cmd: python src/stage.py train distribution ${key}
      deps: ["data/validated/distribution/${key}", data/versions/distribution.json,
             src/paleoml/studies/distribution, src/paleoml/core, src/paleoml/io,
             src/paleoml/modelling, src/paleoml/bundle]
      params: ["distribution.${key}.train"]
      outs: ["models/distribution/${key}"]
      metrics: ["reports/metrics/distribution/${key}.json"]
      plots:
        - reports/plots/distribution/${key}.csv: *cells

  validate-prospecting:
    foreach: ${prospecting}
    do:
      cmd: python src/stage.py validate prospecting ${key}
      deps: ["data/raw/prospecting/${key}", data/versions/prospecting.json, data/versions/validation.json,
             src/paleoml/studies/prospecting, src/paleoml/core, src/paleoml/io, src/paleoml/validation]
      params: ["prospecting.${key}.inputs"]
      outs: ["data/validated/prospecting/${key}"]
  train-prospecting:
    foreach: ${prospecting}
    do:
      cmd: python src/stage.py train prospecting ${key}
      deps: ["data/validated/prospecting/${key}", data/versions/prospecting.json, src/paleoml/spatial_folds.py,
             src/paleoml/studies/prospecting, src/paleoml/core, src/paleoml/io,
             src/paleoml/modelling, src/paleoml/bundle]
      params: ["prospecting.${key}.train"]
      outs: ["models/prospecting/${key}"]
      metrics: ["reports/metrics/prospecting/${key}.json"]
      plots:
        - reports/plots/prospecting/${key}.csv: *cells

  validate-shape:
    foreach: ${shape}
    do:
      cmd: python src/stage.py validate shape ${key}
      deps: ["data/raw/shape/${key}", data/versions/shape.json, data/versions/validation.json,
             src/paleoml/studies/shape, src/paleoml/core, src/paleoml/io, src/paleoml/validation]
      params: ["shape.${key}.inputs"]
      outs: ["data/validated/shape/${key}"]
  features-shape:
    foreach: ${shape}
    do:
      cmd: python src/stage.py features shape ${key}
      deps: ["data/validated/shape/${key}", data/versions/shape.json,
             src/paleoml/studies/shape, src/paleoml/core, src/paleoml/io, src/paleoml/bundle]
      params: ["shape.${key}.features"]
      outs: ["data/features/shape/${key}"]
  train-shape:
    foreach: ${shape}
    do:
      cmd: python src/stage.py train shape ${key}
      deps: ["data/validated/shape/${key}", "data/features/shape/${key}", data/versions/shape.json,
             src/paleoml/studies/shape, src/paleoml/core, src/paleoml/io,
             src/paleoml/modelling, src/paleoml/bundle]
      params: ["shape.${key}.train"]
      outs: ["models/shape/${key}"]
      metrics: ["reports/metrics/shape/${key}.json"]
      plots:
        - reports/plots/shape/${key}.csv: *cells

  validate-taxonomy:
    foreach: ${taxonomy}
    do:
      cmd: python src/stage.py validate taxonomy ${key}
      deps: ["data/raw/taxonomy/${key}", data/versions/taxonomy.json, data/versions/validation.json,
             src/paleoml/studies/taxonomy, src/paleoml/core, src/paleoml/io, src/paleoml/validation]
      params: ["taxonomy.${key}.inputs"]
      outs: ["data/validated/taxonomy/${key}"]
  train-taxonomy:
    foreach: ${taxonomy}
    do:
      cmd: python src/stage.py train taxonomy ${key}
      deps: ["data/validated/taxonomy/${key}", data/versions/taxonomy.json,
             src/paleoml/studies/taxonomy, src/paleoml/core, src/paleoml/io,
             src/paleoml/modelling, src/paleoml/bundle]
      params: ["taxonomy.${key}.train"]
      outs: ["models/taxonomy/${key}"]
      metrics: ["reports/metrics/taxonomy/${key}.json"]
      plots:
        - reports/plots/taxonomy/${key}.csv: *cells

  # A test on another continent. No model is trained on north-america.
  evaluate-north-america:
    cmd: >-
      paleoml evaluate models/climate/turkana data/raw/climate/north-america/occurrences.csv
      --truth data/raw/climate/north-america/sites.csv
      --traits data/raw/climate/north-america/traits.csv --out reports/evaluations/north-america
    deps: [models/climate/turkana, data/raw/climate/north-america,
           src/paleoml/studies/climate, src/paleoml/core, src/paleoml/io, src/paleoml/modelling]
    outs: [reports/evaluations/north-america]

  # Keep it last. It lists no files, since their hashes in dvc.lock would conflict in every merge.
  report:
    cmd: python src/stage.py report
