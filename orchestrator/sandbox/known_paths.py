"""Locations of the caches and credentials of common tools. Relative paths start at the home directory."""

CACHE_DIRECTORIES = (
    *(".cache", "Library/Caches", ".ivy2", ".sbt", ".konan", ".android"),
    *(".npm", ".yarn/berry", ".local/share/pnpm/store", "Library/pnpm/store", ".bun/install"),
    *(".local/share/uv/python", ".local/share/virtualenvs", "go/pkg", ".cargo"),
    *(".nuget/packages", ".dotnet"),
)
# Variables that override a cache directory, with the default directory on Linux.
CACHE_VARIABLES = {
    "XDG_CACHE_HOME": ".cache",
    "MAVEN_USER_HOME": ".m2",
    "GRADLE_USER_HOME": ".gradle",
    "COURSIER_CACHE": ".cache/coursier",
    "KONAN_DATA_DIR": ".konan",
    "ANDROID_USER_HOME": ".android",
    "npm_config_cache": ".npm",
    "NPM_CONFIG_CACHE": ".npm",
    "YARN_GLOBAL_FOLDER": ".yarn/berry",
    "YARN_CACHE_FOLDER": "",  # no default: setting it would override a cache that is committed to the repository
    "pnpm_config_store_dir": ".local/share/pnpm/store",
    "BUN_INSTALL_CACHE_DIR": ".bun/install/cache",
    "COREPACK_HOME": ".cache/node/corepack",
    "PIP_CACHE_DIR": ".cache/pip",
    "POETRY_CACHE_DIR": ".cache/pypoetry",
    "UV_CACHE_DIR": ".cache/uv",
    "UV_PYTHON_INSTALL_DIR": ".local/share/uv/python",
    "WORKON_HOME": ".local/share/virtualenvs",
    "GOCACHE": ".cache/go-build",
    "GOMODCACHE": "go/pkg/mod",
    "GOPATH": "go/pkg",
    "CARGO_HOME": ".cargo",
    "NUGET_PACKAGES": ".nuget/packages",
    "DOTNET_CLI_HOME": ".dotnet",
}
# Directories that contain both settings and caches, with the variable that overrides each.
BUILD_HOMES = {".m2": "MAVEN_USER_HOME", ".gradle": "GRADLE_USER_HOME"}
BUILD_SETTINGS = (
    *("settings.xml", "settings-security.xml", "extensions.xml", "toolchains.xml"),
    *("gradle.properties", "init.gradle", "init.gradle.kts", "init.d"),
)
# Entries that a private cache links from the user's cache: settings, and installations that a build does not download.
LINKED_CACHE_ENTRIES = {
    "GRADLE_USER_HOME": BUILD_SETTINGS,
    "CARGO_HOME": ("config", "config.toml", "credentials", "credentials.toml", "bin"),
    "XDG_CACHE_HOME": ("ms-playwright/*-*", "Cypress/*"),
    "UV_PYTHON_INSTALL_DIR": ("*-*",),
}
# If the project contains the marker file, the cache directory is created before a command runs.
CACHE_BY_MARKER_FILE = {
    ".": ".cache",
    "pom.xml": ".m2",
    **dict.fromkeys(("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"), ".gradle"),
    "package.json": ".npm",
    **dict.fromkeys(("yarn.lock", ".yarnrc.yml"), ".yarn/berry"),
    "pnpm-lock.yaml": ".local/share/pnpm/store",
    **dict.fromkeys(("go.mod", "go.work"), "go/pkg"),
}
# Parent directories in which unlisted tools create their own directories.
DATA_DIRECTORIES = (".local", ".local/share", ".local/state", ".config")

AGENT_CREDENTIAL_PATHS = (".claude", ".claude.json", ".codex", ".gemini", ".local/share/opencode")
AGENT_HOME_VARIABLES = ("CLAUDE_CONFIG_DIR", "CODEX_HOME")
MODEL_KEY_VARIABLES = (
    *("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"),
    *("OPENAI_API_KEY", "CODEX_API_KEY", "CODEX_ACCESS_TOKEN"),
)
# Claude Code creates its lock and temporary files with these path prefixes: `.claude.lock`, `.claude.json.tmp.<pid>`.
AGENT_PATH_PREFIXES = (".claude.json", ".claude.lock")
# On macOS, agent CLIs save refreshed credentials in this directory.
KEYCHAINS = "Library/Keychains"

# Read-only paths inside the agents' writable directories: the user's own sessions load or execute them.
AGENT_CONFIG_PATHS = (
    *(".claude/settings.json", ".claude/CLAUDE.md", ".claude/hooks", ".claude/plugins", ".claude/skills"),
    *(".claude/commands", ".claude/agents", ".codex/config.toml", ".codex/AGENTS.md"),
    *(".claude/rules", ".codex/hooks.json", ".codex/rules", ".codex/prompts", ".gemini/settings.json"),
)

# Credentials for pushing, signing or publishing as the user.
CREDENTIAL_PATHS = (
    *(".ssh", ".gnupg", ".netrc", ".git-credentials", ".config/git/credentials", ".git-credential-cache"),
    *(".cache/git", ".config/gh", ".config/glab-cli", ".config/gspread", ".pgpass", ".pypirc", ".kube"),
)
CREDENTIAL_VARIABLES = (
    *("SSH_AUTH_SOCK", "SSH_ASKPASS", "GIT_ASKPASS"),
    *("GH_TOKEN", "GITHUB_TOKEN", "GITLAB_TOKEN", "CI_JOB_TOKEN"),
)

# Sockets in XDG_RUNTIME_DIR: key agents, which are reachable without SSH_AUTH_SOCK, and the service manager.
DESKTOP_SOCKETS = ("gnupg", "keyring", "gcr", "openssh_agent", "ssh-agent.socket", "systemd")
# The D-Bus socket gives access to the keyring, where git, gh, agent CLIs and package managers may store credentials.
SESSION_BUS = "bus"

# A container engine mounts any host path on request, so access to its socket bypasses the sandbox.
CONTAINER_SOCKETS = (
    *("/run/docker.sock", "/var/run/docker.sock", "/run/docker", "/run/podman", "/run/containerd", "/run/crio"),
    *("/run/libvirt", "/var/snap/lxd/common/lxd/unix.socket", "/var/lib/incus/unix.socket"),
    *(".docker/run", ".docker/desktop", "Library/Containers/com.docker.docker", ".colima", ".lima"),
    *(".rd/docker.sock", ".orbstack/run", ".local/share/containers/podman/machine"),
)
CONTAINER_RUNTIME_SOCKETS = ("docker.sock", "docker", "podman", "containerd", "libvirt")  # in XDG_RUNTIME_DIR
CONTAINER_VARIABLES = ("DOCKER_HOST", "CONTAINER_HOST")

# Cloud credentials are available only to agents, because the model may be hosted by that cloud provider.
CLOUD_CREDENTIAL_PATHS = (
    ".aws",
    ".azure",
    ".config/gcloud",
    ".oci",
    ".vault-token",
    ".terraform.d/credentials.tfrc.json",
)
CLOUD_VARIABLES = (
    *("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_BEARER_TOKEN_BEDROCK"),
    *("AZURE_CLIENT_SECRET", "ARM_CLIENT_SECRET", "CLOUDSDK_AUTH_ACCESS_TOKEN", "VAULT_TOKEN"),
)
CLOUD_FILE_VARIABLES = ("GOOGLE_APPLICATION_CREDENTIALS", "AWS_SHARED_CREDENTIALS_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE")

# Package registry settings files. Many only configure a mirror. If a file contains credentials, only commands that
# install packages can read it.
REGISTRY_SETTINGS = (
    *(".npmrc", ".yarnrc.yml", ".config/pip/pip.conf", ".pip/pip.conf", ".config/pypoetry/auth.toml"),
    *(".cargo/credentials.toml", ".cargo/credentials", ".gem/credentials", ".docker/config.json"),
)
REGISTRY_VARIABLES = (
    *("NPM_TOKEN", "NODE_AUTH_TOKEN", "YARN_NPM_AUTH_TOKEN", "CARGO_REGISTRY_TOKEN", "GEM_HOST_API_KEY"),
    *("TWINE_PASSWORD", "UV_PUBLISH_TOKEN", "NUGET_API_KEY", "DOCKER_PASSWORD"),
)
