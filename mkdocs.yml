site_name: pullback
site_description: Echo states, pullback attractors and their dimension, for driven recurrent networks
strict: true
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
plugins:
  - search
  - cyclopts
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            merge_init_into_class: true
            members_order: source
            filters: ["!^_"]
nav:
  - Quick start: index.md
  - Guides: guides.md
  - Reading a report: reports.md
  - Using it:
      - commands.md
      - python.md
      - networks.md
      - forecasting.md
      - sweeps.md
      - paper.md
  - Methods and limits:
      - methods.md
      - dimensions.md
      - calibration.md
      - differences.md
      - benchmarks.md
  - Reference:
      - api.md
      - command-reference.md
      - files.md
      - model-format.md
  - Contributing:
      - architecture.md
      - development.md
