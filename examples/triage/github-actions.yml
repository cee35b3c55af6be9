# Copy to .github/workflows/triage.yml. It only asks your Sayso server for a scan, so it needs no
# permission on the repository, and a runner that can reach that server. The job fails if a source
# could not be read. In the repository's settings, give it:
#   secret    SAYSO_TOKEN    from `sayso agent add actions --kinds push`
#   variable  SAYSO_URL      the server's address
#   variable  SAYSO_CLIENT   where pip finds the client: a wheel's URL, or git+URL#subdirectory=client
#   variable  SAYSO_PROJECT  only if the server has several projects
name: Triage
on:
  schedule:
    - cron: "0 6 * * *"
  workflow_dispatch:
permissions: {}
concurrency: triage
jobs:
  scan:
    # By this name, a scan leaves this job out of the default branch's checks.
    name: Sayso triage
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - name: Install the client
        run: pipx install "${SAYSO_CLIENT:?Set this variable in the settings of the repository}"
        env:
          SAYSO_CLIENT: ${{ vars.SAYSO_CLIENT }}
      - name: Scan
        run: |
          sayso triage ${SAYSO_PROJECT:+--project "$SAYSO_PROJECT"} |
            sed 's/^/    /' | tee -a "$GITHUB_STEP_SUMMARY"
        shell: bash
        env:
          SAYSO_PROJECT: ${{ vars.SAYSO_PROJECT }}
          SAYSO_URL: ${{ vars.SAYSO_URL }}
          SAYSO_TOKEN: ${{ secrets.SAYSO_TOKEN }}
