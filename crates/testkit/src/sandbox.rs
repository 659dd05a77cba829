//! A user's machine in a temporary folder: an empty home, a cleared environment and a CLI configuration of its own.
//!
//! The public registries' names always lead to the loopback origin, and every other host to a proxy that refuses.

use std::ffi::OsString;
use std::fmt::Write as _;
use std::fs;
use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempDir;

use crate::command::Audit;
use crate::{Certificates, Command, Finished, Origin, Output, Proxy, origin, tool, tools};

const PUBLIC_HOSTS: [&str; 2] = ["registry.opentofu.org", "registry.terraform.io"];

/// Where a test's programs run. Relative paths start at their working folder, and `~/` at their home.
pub struct Sandbox {
    root: TempDir,
    origin: SocketAddr,
    certificates: Certificates,
    proxy: Proxy,
    /// Variables that only make tests quicker. The benchmark must not have them.
    shortcuts: Vec<(&'static str, OsString)>,
    audit: Option<Audit>,
}

impl Sandbox {
    /// The user's cache.
    pub const CACHE: &str = "~/.cache/tofumirror";

    /// `tofumirror` is the binary under test; in a test of its package, `env!("CARGO_BIN_EXE_tofumirror")`.
    pub fn new(tofumirror: impl AsRef<Path>, origin: &Origin) -> Self {
        let mut sandbox = Self::for_tools(origin.address());
        sandbox.shortcuts.push(("TOFUMIRROR_TEST_RETRY_PAUSE_MS", "10".into()));
        // Otherwise every program also parses the machine's hundreds of certificate authorities.
        sandbox.shortcuts.push(("SSL_CERT_DIR", sandbox.root.path().join("no-authorities").into()));
        // Most of the tools are short-lived Go programs, which gain little from collecting garbage.
        sandbox.shortcuts.push(("GOGC", "400".into()));
        symlink(std::path::absolute(tofumirror).unwrap(), sandbox.root.path().join("bin/tofumirror")).unwrap();
        sandbox
    }

    /// A sandbox without tofumirror, whose origin is whatever listens at this address.
    pub fn for_tools(origin: SocketAddr) -> Self {
        let root = TempDir::with_prefix("tofumirror-").unwrap();
        for folder in ["bin", "home", "no-authorities", "tmp", "work"] {
            fs::create_dir(root.path().join(folder)).unwrap();
        }
        let sandbox = Self {
            certificates: Certificates::write(root.path()),
            root,
            origin,
            proxy: Proxy::start(),
            shortcuts: Vec::new(),
            audit: None,
        };
        sandbox.proxy.route(Origin::PRIVATE_HOST, origin);
        sandbox.proxy.route(origin::STORAGE_HOST, origin);
        sandbox.configure("");
        sandbox
    }

    /// Shows `audit` every run of tofumirror that is waited for, other than those inside a script.
    pub fn audited(self, audit: impl Fn(Finished<'_>) + Send + Sync + 'static) -> Self {
        Self { audit: Some(Arc::new(audit)), ..self }
    }

    pub fn certificates(&self) -> &Certificates {
        &self.certificates
    }

    pub fn proxy(&self) -> &Proxy {
        &self.proxy
    }

    pub fn path(&self, path: &str) -> PathBuf {
        match path.strip_prefix("~/") {
            Some(path) => self.root.path().join("home").join(path),
            None => self.root.path().join("work").join(path),
        }
    }

    /// Writes a file, and the folders that lead to it.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(&path, content)).unwrap();
        path
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    /// Removes a file or a folder with its content.
    #[track_caller]
    pub fn remove(&self, path: &str) {
        let full = self.path(path);
        let removed = if full.is_dir() { fs::remove_dir_all(full) } else { fs::remove_file(full) };
        removed.unwrap_or_else(|error| panic!("{path}: {error}"));
    }

    /// Removes the user's cache and what `build` has written, to imitate a new CI runner.
    #[track_caller]
    pub fn forget_downloads(&self) {
        let folders: Vec<_> = [Self::CACHE, ".tofumirror"].into_iter().filter(|it| self.path(it).exists()).collect();
        assert!(!folders.is_empty(), "nothing has been downloaded");
        for folder in folders {
            self.remove(folder);
        }
    }

    /// Puts a shell script on `PATH`, such as a credential helper.
    pub fn install_script(&self, name: &str, script: &str) {
        let path = self.root.path().join("bin").join(name);
        fs::write(&path, format!("#!/bin/sh\n{script}\n")).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// Writes `versions.tf` in a folder from pairs of source and constraint. An empty constraint is left out.
    pub fn require(&self, folder: &str, providers: &[(&str, &str)]) {
        let mut text = String::from("terraform {\n  required_providers {\n");
        let mut names = Vec::new();
        for (source, constraint) in providers {
            let mut name = source.rsplit('/').next().unwrap().to_lowercase();
            if names.contains(&name) {
                write!(name, "-{}", names.len()).unwrap();
            }
            writeln!(text, "    {name} = {{\n      source  = \"{source}\"").unwrap();
            if !constraint.is_empty() {
                writeln!(text, "      version = \"{constraint}\"").unwrap();
            }
            text.push_str("    }\n");
            names.push(name);
        }
        self.write(&format!("{folder}/versions.tf"), text + "  }\n}\n");
    }

    /// Replaces the CLI configuration with `text`, plus a `host` block for each public registry that it has none for.
    pub fn configure(&self, text: &str) {
        let mut config = format!("{text}\n");
        for host in PUBLIC_HOSTS {
            if !text.lines().any(|line| line.trim_start().starts_with(&format!("host \"{host}\""))) {
                let base = format!("https://localhost:{}/{host}", self.origin.port());
                let services =
                    format!("\"providers.v1\" = \"{base}/providers/\"\n    \"modules.v1\" = \"{base}/modules/\"");
                writeln!(config, "host \"{host}\" {{\n  services = {{\n    {services}\n  }}\n}}").unwrap();
            }
        }
        fs::write(self.cli_config(), config).unwrap();
    }

    /// Makes tofu install the public registry's providers only from this store: `host/prefix`, or a template.
    pub fn use_mirror(&self, store: &str) {
        let suffix = if store.contains("${") { "" } else { "/${namespace}/${type}" };
        self.configure(&format!(
            r#"provider_installation {{
  oci_mirror {{
    repository_template = "{store}{suffix}"
    include             = ["registry.opentofu.org/*/*"]
  }}
}}"#
        ));
    }

    /// The file that `TF_CLI_CONFIG_FILE` names.
    pub fn cli_config(&self) -> PathBuf {
        self.root.path().join("tofurc")
    }

    /// Stores a login as `docker login` does, beside any earlier ones. The key is a host, or a host and a path.
    pub fn docker_login(&self, key: &str, username: &str, password: &str) {
        use base64::prelude::{BASE64_STANDARD, Engine};
        let file = "~/.docker/config.json";
        let mut config: serde_json::Value =
            fs::read(self.path(file)).map(|bytes| serde_json::from_slice(&bytes).unwrap()).unwrap_or_default();
        config["auths"][key]["auth"] = BASE64_STANDARD.encode(format!("{username}:{password}")).into();
        self.write(file, config.to_string());
    }

    /// Prepares `tofumirror`, `sh`, a program given by its absolute path, or any tool of `scripts/tools`.
    #[track_caller]
    pub fn command(&self, program: &str) -> Command {
        let root = self.root.path();
        let mut command = std::process::Command::new(match program {
            "tofumirror" => root.join("bin/tofumirror"),
            "sh" => "/bin/sh".into(),
            path if path.starts_with('/') => path.into(),
            name => tool(name),
        });
        // The inherited folders come last, for git and the shell's utilities.
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let path = [root.join("bin"), tools::folder()].into_iter().chain(std::env::split_paths(&inherited));
        command
            .current_dir(root.join("work"))
            .env_clear()
            .env("PATH", std::env::join_paths(path).unwrap())
            .env("HOME", root.join("home"))
            .env("TMPDIR", root.join("tmp"))
            .env("SSL_CERT_FILE", &self.certificates.authority)
            .env("GIT_SSL_CAINFO", &self.certificates.authority)
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("TF_CLI_CONFIG_FILE", self.cli_config())
            .env("TF_CLI_ARGS", "-no-color")
            .env("CHECKPOINT_DISABLE", "1")
            .env("SYFT_CHECK_FOR_APP_UPDATE", "false")
            .envs(self.shortcuts.iter().cloned())
            .env("NO_PROXY", "localhost,127.0.0.1,::1")
            .envs(["HTTPS_PROXY", "HTTP_PROXY", "http_proxy"].map(|name| (name, self.proxy.url())));
        Command::new(command, self.audit.clone().filter(|_| program == "tofumirror"))
    }

    /// Runs the binary under test. Here and below, the arguments are split at spaces.
    #[track_caller]
    pub fn tofumirror(&self, arguments: &str) -> Output {
        self.run("tofumirror", arguments)
    }

    #[track_caller]
    pub fn tofu(&self, arguments: &str) -> Output {
        self.run("tofu", arguments)
    }

    /// Runs another tool. oras takes `localhost` for plain HTTP unless it is given `--plain-http=false`.
    #[track_caller]
    pub fn run(&self, program: &str, arguments: &str) -> Output {
        self.command(program).args(arguments).run()
    }

    /// Runs tofumirror on a terminal of 100 columns. `stderr` is then all that was drawn, escapes included.
    ///
    /// Both of its streams go there, unless `arguments` end with a redirection.
    #[track_caller]
    pub fn tofumirror_on_terminal(&self, arguments: &str) -> Output {
        let size = nix::pty::Winsize { ws_row: 40, ws_col: 100, ws_xpixel: 0, ws_ypixel: 0 };
        let terminal = nix::pty::openpty(&size, None).unwrap();
        let device = nix::unistd::ttyname(&terminal.slave).unwrap();
        let screen = BufReader::new(fs::File::from(terminal.master));
        // Other tests' children may inherit the terminal, so a NUL marks the end rather than its closing.
        let drawn = std::thread::spawn(|| screen.split(0).next().unwrap().unwrap());
        let output = self.sh(&format!("TERM=xterm tofumirror >{} 2>&1 {arguments}", device.display()));
        nix::unistd::write(&terminal.slave, &[0]).unwrap();
        Output { stderr: String::from_utf8_lossy(&drawn.join().unwrap()).into_owned(), ..output }
    }

    /// Runs a shell script that stops at its first failure. tofumirror and the tools are on its `PATH`.
    #[track_caller]
    pub fn sh(&self, script: &str) -> Output {
        self.command("sh").arg("-euc").arg(script).run()
    }
}
