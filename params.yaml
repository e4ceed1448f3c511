# The data sets of each study. File names are relative to data/raw/<study>/<data set>/.
# Edit a grid and run 'dvc repro': only that data set trains again. See docs/configuration.md.

# The data sets that the pipeline downloads, each with its study.
published:
  turkana: climate
  imbrie-kipp: climate
  swap-diatoms: climate
  north-america: climate  # only an outside test of the turkana model
  miocene-europe: distribution
  living-africa: distribution
  gorongosa: prospecting
  finch-skulls: shape
  turtle-shells: shape
  theropod-teeth: taxonomy
  bamboo-epidermis: taxonomy

climate:
  turkana:
    inputs:
      sites: sites.csv
      occurrences: occurrences.csv
      traits: traits.csv
      relatives: relatives.csv
      fossils: fossils.csv
      fossil_traits: fossil_traits.csv
      target: npp
      units: g/m2/yr
      region: [lon >= 26, lat <= 0]  # east or south: the paper leaves out the north-west
    train:
      buffer_km: 200
      splits:  # the paper's, each less a margin of one degree on both sides of a border
        east:
          train: [lon >= 27]
          test: [lon <= 25 and lat <= 0]
        south:
          train: [lat <= -1]
          test: [lon >= 26 and lat >= 1]
        diagonal:
          train: [lon >= 27 and lat >= 1, lon <= 25 and lat <= -1]
          test: [lon >= 27 and lat <= -1]
      ecometric_traits: [HYP, LOP, SF, OT, CM]
      two_traits: [AL, OT]
      fortelius: {hypsodonty: HYP, lophs: LOP, gives: npp}
      grid:
        taxon_assemblage: {components: [4]}
        ecometric: {components: [4]}
        weighted_averaging: {tolerance: [false, true], deshrink: [inverse, classical]}
        modern_analogue: {analogues: [3, 10, 30]}
        taxon_forest: {trees: [40]}
        trait_forest:
          summaries: [mean+spread+extremes, mean+combinations]
          trees: [80]
        trait_linear:
          summaries: [mean, mean+spread, mean+extremes, combinations]
          components: [1, 2, 4]
        trait_kernel: {width: [0.3, 0.6, 1.2], penalty: [0.001, 0.01, 0.1]}
        trait_pairs: {width: [0.6], penalty: [0.0001, 0.001, 0.01]}
        taxon_ridge: {penalty: [0.0001, 0.001, 0.01]}
  imbrie-kipp:
    inputs:
      sites: sites.csv
      occurrences: occurrences.csv
      fossils: core.csv
      target: summer_sst
      units: C
    train: {method: auto}
  swap-diatoms:
    inputs:
      sites: sites.csv
      occurrences: occurrences.csv
      fossils: core.csv
      target: pH
    train: {method: auto}
  simulated-climate:
    inputs:
      sites: sites.csv
      occurrences: occurrences.csv
      traits: traits.csv
      relatives: relatives.csv
      fossils: fossils.csv
      target: npp
      units: g/m2/yr
    train:
      grid:
        taxon_assemblage: {components: [4]}
        ecometric: {components: [4]}
        weighted_averaging: {tolerance: [false, true], deshrink: [inverse, classical]}
        modern_analogue: {analogues: [3, 10, 30]}
        taxon_forest: {trees: [40]}
        trait_forest:
          summaries: [mean+spread+extremes, mean+combinations]
          trees: [40]
        trait_linear:
          summaries: [mean, mean+spread, mean+extremes, combinations]
          components: [1, 2, 4]
        trait_kernel: {width: [0.3, 0.6, 1.2], penalty: [0.001, 0.01, 0.1]}

distribution:
  miocene-europe:
    inputs:
      occurrences: occurrences.csv
    train:
      grid:
        wmf:  # The paper's Table 2: alpha, k and lambda.
          alpha: [5, 10, 20, 30]
          factors: [5, 10, 15, 20]
          regularization: [5, 10, 15, 20]
        item_item:
          regularization: [10, 40, 160]
        context:
          neighbours: [100]
      max_added_share: 0.2  # The carrying-capacity rule.
      show_sites: [Somosaguas Norte]  # The paper's worked example.
      show_taxa: [Anchitherium, Hippotherium]
      show_cells:  # Set beside the paper's figures in the report.
        - {alpha: 5, factors: 10, regularization: 15}
        - {alpha: 30, factors: 20, regularization: 20}
  living-africa:
    inputs:
      occurrences: occurrences.csv
    train:
      grid:
        wmf:
          alpha: [5, 10]  # Higher values add far too many taxa.
          factors: [5, 10, 15, 20]
          regularization: [5, 10, 15, 20]
        item_item:
          regularization: [10, 40, 160]
        context:
          neighbours: [100]
  simulated-distribution:
    inputs:
      occurrences: occurrences.csv
    train:
      grid:
        wmf:
          alpha: [5, 10]
          factors: [5, 10]
          regularization: [10, 20]

prospecting:
  gorongosa:
    inputs:
      image: image.tif
      sites: sites.csv
    train:
      budget_percent: 4.49  # The area of the paper's target cluster.
      buffer_m: 250
      grid:  # The first cell is kept unless another is clearly better.
        ensemble:
          penalty: [15]
          width: [2]
        logistic:
          penalty: [15, 3]
        kernel:
          width: [2, 1]
        kmeans:
          k: [8, 6, 10, 12]  # The first is the paper's, and gives the cluster maps.
          seed: [0, 1, 2]
  simulated-prospecting:
    inputs:
      image: image.tif
      sites: sites.csv
      mask: quality.tif
      elevation: elevation.tif
    train:
      grid:
        ensemble:
          penalty: [15]
          width: [2]
        logistic:
          penalty: [15, 3]
        kernel:
          width: [2, 1]
        kmeans:
          k: [8, 12]
          seed: [0, 1]

shape:
  finch-skulls:
    inputs: {meshes: meshes, labels: labels.csv, label: genus}
    features:
      points: 1500  # evenly spaced on each surface, for the persistence diagrams
      exact_distances: false  # true takes many seconds a pair
    train:
      splits: 50
      grid:
        tda_mkl:
          penalty: [0.001, 0.01, 0.1]
        shape_mkl:
          width: [1, 4]  # in standard deviations of the distances
          noise: [0.02]
  turtle-shells:
    inputs:
      landmarks: plastra.csv
      label: species
      mixed_sizes: true  # the authors' sizes are not all in one unit
    features: {}
    train:
      splits: 20
      grid:
        procrustes_blend: {shrinkage: [0.1, 1], width: [1]}
  simulated-shape:
    inputs: {meshes: meshes, labels: labels.csv, label: species, group: individual}
    features:
      points: 1000
      fragments: 100
      exact_distances: false
    train:
      splits: 20
      grid:
        tda_mkl:
          penalty: [0.001, 0.01, 0.1]
        shape_mkl:
          width: [1, 4]
          noise: [0.02]

taxonomy:
  theropod-teeth:
    inputs:
      specimens: teeth.xlsx
      sheet: Data
      label: [Clade, Taxa (Genus)]
      group: Specimen  # Teeth of one jaw stay in one fold.
      within: [Type]  # Mesial and lateral teeth are compared apart.
      trait_groups:
        crown: [CBL, CBW, CH, AL, CBR, CHR, MCL, MCW, MCR, CA, CMA, CAA, CDA]
        denticles: [MA, MC, MB, DA, DC, DB, MAVG, DAVG, DSDI, MDL, DDL]
    train:
      grid:
        lr: {c: [1, 10]}  # The paper's five classifiers.
        knn: {neighbours: [1, 3, 5]}
        nb: {smoothing: [0.001, 0.1]}
        cart: {max_depth: [null], min_leaf: [1, 2]}
        svm: {c: [1, 10], gamma: [1]}
        lda: {shrinkage: [0, 0.3]}  # The ensemble joins the first cells of these three.
        extra_trees: {trees: [100]}
        kernel: {gamma: [1], ridge: [0.05]}
  bamboo-epidermis:
    inputs:
      specimens: leaves.xlsx
      label: [Species]
      ignore: [Habit]  # The whole plant's form, recorded by species.
      trait_groups:
        abaxial: [ab_*]
        adaxial: [ad_*]
    train:
      repeats: 5
      grid:
        lr: {c: [0.1, 1, 10]}
        knn: {neighbours: [1, 3, 5]}
        nb: {smoothing: [0.001, 0.1]}
        cart: {max_depth: [null], min_leaf: [1, 2]}
        svm: {c: [1, 10], gamma: [1]}
        lda: {shrinkage: [0, 0.3]}
        extra_trees: {trees: [100]}
        kernel: {gamma: [1], ridge: [0.05]}
  simulated-taxonomy:
    inputs:
      specimens: specimens.csv
      label: [genus, species]
      trait_groups:  # Each group is also tried alone, as in the paper.
        macroscopic: [leaf *]
        cuticular: [cuticle *]
    train:
      selection: {max_correlation: 0.7, cumulative_importance: 0.7}  # The paper's rules.
      grid:
        lr: {c: [1, 10]}
        knn: {neighbours: [1, 3, 5]}
        nb: {smoothing: [0.001, 0.1]}
        cart: {max_depth: [null], min_leaf: [1, 2]}
        svm: {c: [1, 10], gamma: [1]}
        lda: {shrinkage: [0, 0.3]}
        extra_trees: {trees: [100]}
        kernel: {gamma: [1], ridge: [0.05]}
