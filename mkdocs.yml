site_name: paleoml
use_directory_urls: false  # so that the site opens from a folder, with no server
theme:
  name: readthedocs
  highlightjs: false
extra_css: [manual.css]
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn
plugins:
  - search
  - mkdocstrings:
      custom_templates: docs/.templates
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            show_root_heading: true
            show_source: false
nav:
  - Start: index.md
  - Your own data: own-data.md
  - What ok promises: status.md
  - Coming from R or PAST: other-tools.md
  - Studies:
      - Climate: climate.md
      - Distribution: distribution.md
      - Prospecting: prospecting.md
      - Shape: shape.md
      - Taxonomy: taxonomy.md
  - Files:
      - Tables: tables.md
      - Occurrences: occurrences.md
      - Reports: reports.md
  - Teams: teams.md
  - Reference:
      - Configuration: configuration.md
      - Python API: api.md
      - Benchmarks: benchmarks.md
      - Data: data.md
      - Architecture: architecture.md
