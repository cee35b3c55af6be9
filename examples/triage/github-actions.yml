# Copy to .github/workflows/triage.yml. It only asks your Sayso server for a scan, so it needs no
# permission on the repository. The job fails if a source could not be read.
name: Triage
on:
  schedule:
    - cron: "0 6 * * 1-5"
  workflow_dispatch:
permissions: {}
concurrency: triage
jobs:
  scan:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      # SAYSO_CLIENT says where pip finds the client: a wheel's URL, or git+URL#subdirectory=client
      - run: pipx install "$SAYSO_CLIENT"
        env:
          SAYSO_CLIENT: ${{ vars.SAYSO_CLIENT }}
      - run: sayso triage --project "$SAYSO_PROJECT" | tee -a "$GITHUB_STEP_SUMMARY"
        shell: bash
        env:
          SAYSO_PROJECT: ${{ vars.SAYSO_PROJECT }}
          SAYSO_URL: ${{ vars.SAYSO_URL }}
          SAYSO_TOKEN: ${{ secrets.SAYSO_TOKEN }}
