# Copy to .github/workflows/. The last study that passed is the next one's baseline.
name: scaling
on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

jobs:
  study:
    runs-on: self-hosted # A login node that has rankfold on its path.
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache@v4
        with:
          path: baseline
          key: scaling-${{ github.run_id }}
          restore-keys: scaling-
      - name: Study and gate
        run: |
          set --
          if [ -d baseline ]; then set -- --baseline baseline; fi
          jobs/scaling-study.sh out "$@"
          rm -rf baseline && cp -r out/study baseline
      - if: always()
        run: cat out/study.md >>"$GITHUB_STEP_SUMMARY"
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: study
          path: out/study*
