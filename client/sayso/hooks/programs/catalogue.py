"""What is known about programs by name. One that is not here is asked about."""


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# These change nothing, but for the options in WRITING_OPTIONS and RUNNING_OPTIONS.
READERS = _names("""
    : [ ag base64 basename bc break cal cat cd cksum cmp column comm continue cut date df diff dig
    dirname dirs du echo egrep exit expand expr false fd fgrep file fmt fold free getconf grep head
    hexdump id jobs join jq less ls lsof md5sum mktemp more nl nproc od paste pgrep popd printenv
    printf ps pushd pwd readlink realpath return rev rg seq set sha1sum sha256sum sha512sum shasum
    shift sleep sort stat strings tac tail test tr tree true type ulimit umask uname uptime wait wc
    whereis which whoami zcat zgrep
""")
# These read everything beneath a directory that they are given.
DEEP_READERS = _names("cp diff mv rsync scp tar zip")
# So do these, whose first operand is a pattern.
SEARCHERS = _names("ag egrep fgrep grep rg")
SEARCH_OPTIONS = "-A -B -C -e -f -g -m --exclude --exclude-dir --glob --include --regexp --type"
# These may change any path that they are given.
WRITERS = _names("""
    bunzip2 bzip2 chmod gunzip gzip mkdir patch rmdir tar tee touch truncate unxz unzip xz zip
""")
# Compilers, test runners and linters.
BUILDERS = _names("""
    ar astro biome black c++ cc clang clang++ clang-format clang-tidy cmake configure coverage ctest
    cypress esbuild eslint flake8 g++ gcc gofmt goimports golangci-lint isort javac jest ld
    lint-imports meson mocha mypy next phpunit playwright pre-commit prettier pylint pyright pytest
    rollup rspec rubocop ruff rustc rustfmt shellcheck shfmt sphinx-build stylelint swiftc tsc vite
    vitest webpack
""")
# These run a project's named tasks, and a task's name is all that is known of it.
TASK_RUNNERS = _names("bazel gmake gradle gradlew just make mvn mvnw ninja nox rake task tox turbo")
# The options whose value names a task.
TASK_OPTIONS = {
    "cmake": "-t --target",
    "make": "-f --file",
    "nox": "-s -e --session --sessions",
    "tox": "-e",
}
# These are known by name wherever they are kept.
BY_ANY_PATH = TASK_RUNNERS | {"configure", "git", "sayso"}
SHELLS = _names("ash bash dash ksh sh zsh")
# Each with the options that make it run code from the command line, and those that take a value.
INTERPRETERS = {
    "python": ("-c -m", "-c -m -W -X"),
    "node": ("-e -p --eval --print", "-e -p -r --eval --print --require --import"),
    "tsx": ("-e -p --eval --print", "-e -p"),
    "ts-node": ("-e -p --eval --print", "-e -p"),
    "ruby": ("-e", "-e -I -r"),
    "perl": ("-e -E", "-e -E -I"),
    "php": ("-r", "-r -d"),
}
PYTHON_MODULES = _names("build compileall doctest json.tool py_compile unittest venv")

WRITING_OPTIONS = {
    "base64": "-o --output",
    "less": "-o -O --log-file",
    "patch": "-d -o --directory --output",
    "sort": "-o --output",
    "tar": "-C -f --directory --file",
    "tree": "-o",
    "unzip": "-d",
}
RUNNING_OPTIONS = {
    "cmake": "-E -P --install",
    "date": "-s --set",
    "ag": "--pager",
    "fd": "-x -X --exec --exec-batch",
    "make": "-E --eval",
    "rg": "--pre --hostname-bin",
    "sort": "--compress-program",
    "tar": "-I -P --to-command --use-compress-program --checkpoint-action --remove-files",
    "zip": "-m -T --move",
}

# Each runs the rest of its words as a command: its options that take a value, and how many
# operands come before the command.
WRAPPERS = {
    "builtin": ("", 0),
    "busybox": ("", 0),
    "command": ("", 0),
    "coproc": ("", 0),
    "cross-env": ("", 0),
    "doas": ("-u -C", 0),
    "env": ("-u -C -S --unset --chdir --split-string", 0),
    "exec": ("-a", 0),
    "ionice": ("-c -n", 0),
    "nice": ("-n --adjustment", 0),
    "nohup": ("", 0),
    "setsid": ("", 0),
    "stdbuf": ("-i -o -e", 0),
    "sudo": ("-u -g -h -p -C -D -R -T -U --user --group --chdir", 0),
    "time": ("-f -o --format --output", 0),
    "timeout": ("-k -s --kill-after --signal", 1),
    "xargs": ("-a -d -E -I -J -L -n -P -s --arg-file --delimiter --max-args --max-procs", 0),
    "bunx": ("-p --package", 0),
    "npx": ("-c -p -w --call --package --workspace", 0),
    "uvx": ("-p --from --python --with", 0),
    "bundle exec": ("", 0),
    "npm exec": ("-c -p -w --call --package --workspace", 0),
    "pipx run": ("--spec", 0),
    "pnpm dlx": ("", 0),
    "pnpm exec": ("", 0),
    "poetry run": ("", 0),
    "uv run": (
        """-p -w --directory --env-file --extra --group --index --no-group --only-group --package
        --project --python --with --with-editable --with-requirements""",
        0,
    ),
    "yarn dlx": ("", 0),
}

# What npm, pnpm, yarn and bun do without running a package's scripts by name.
PACKAGE_QUERIES = """
    bin, cache verify, config get, config list, explain, help, info, list, ls, outdated, prefix,
    root, search, show, view, why
"""
PACKAGE_CHANGES = """
    add, audit, ci, dedupe, i, init, install, pack, prune, rebuild, remove, rm, uninstall, up,
    update, upgrade
"""
# The subcommands that only read or build. Any other is asked about.
SUBCOMMANDS = {
    "aws": "* describe-*, * list-*, s3 ls, sts get-caller-identity",
    "bundle": "add, check, install, list, outdated, show, update",
    "cargo": """
        add, audit, b, bench, build, c, check, clean, clippy, doc, expand, fetch, fix, fmt, init,
        metadata, new, nextest, r, remove, run, search, t, test, tree, update, version
    """,
    "docker": """
        build, images, info, inspect, logs, ps, pull, version, buildx build, image ls,
        image build, image inspect, container ls, compose build, compose config, compose logs,
        compose ps
    """,
    "docker-compose": "build, config, logs, ps",
    "dotnet": "add, build, clean, format, list, new, restore, run, test",
    "gh": """
        * list, * view, pr checkout, pr checks, pr diff, pr status, auth status, repo clone,
        run watch, search, status
    """,
    "go": """
        build, clean, doc, env, fmt, generate, get, list, mod, run, test, tool, version, vet, work
    """,
    "helm": "dependency, get, history, lint, list, search, show, status, template, version",
    "kubectl": "api-resources, describe, diff, explain, get, logs, top, version, rollout status",
    "pip": "check, download, freeze, install, list, show, uninstall, wheel",
    "poetry": "add, build, check, install, lock, remove, show, sync, update",
    # `sayso exec` has a gate of its own.
    "sayso": "check, checkout, exec, help, init, run, status, verify",
    "swift": "build, run, test",
    "terraform": "fmt, graph, init, output, plan, providers, show, validate, version, state list",
    "uv": "add, build, export, init, lock, pip, python, remove, sync, tree, venv",
}
ALIASES = {"tofu": "terraform", "podman": "docker", "oc": "kubectl", "glab": "gh", "nodejs": "node"}
# Options that may come before a subcommand, and take a value.
GLOBAL_OPTIONS = """
    -n -f -p -C -R --context --file --kubeconfig --namespace --profile --region --repo -chdir
"""
# What a program does when it is not reading, if no verb in its arguments says.
KINDS = {
    **dict.fromkeys(
        _names("""
            ansible-playbook cdk firebase fly flyctl helm heroku kubectl netlify pulumi serverless
            terraform vercel wrangler
        """),
        "deploy",
    ),
    **dict.fromkeys(_names("gh http https mail mailx msmtp mutt nc scp sendmail sftp"), "send"),
    **dict.fromkeys(_names("gh-pages np"), "publish"),
    **dict.fromkeys(_names("mkfs wipefs"), "delete"),
}

# These move no branch and lose nothing.
GIT_READERS = _names("""
    add annotate blame cat-file check-attr check-ignore cherry count-objects describe diff
    diff-files diff-index diff-tree for-each-ref fsck grep hash-object help log ls-files ls-remote
    ls-tree merge-base merge-tree name-rev range-diff rev-list rev-parse shortlog show show-branch
    show-ref status verify-commit verify-tag version whatchanged
""")
# These change the repository in ways that can be undone, but for some of their options.
GIT_LOCAL = _names("""
    am apply archive bisect branch bundle checkout cherry-pick clean clone commit config fetch
    format-patch gc init mv notes pull rebase reflog remote reset restore revert rm sparse-checkout
    stash submodule switch symbolic-ref tag worktree
""")
