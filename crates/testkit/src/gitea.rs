//! A real Gitea, whose container registry shares no code with `distribution`.

use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use tempfile::TempDir;

use crate::process::Process;
use crate::runtime::eventually;
use crate::{Certificates, fetch, tool};

/// Gitea refuses to run as root, so root runs it as this user.
const NOBODY: u32 = 65_534;

/// It has one account, which owns a private organisation.
pub struct Gitea {
    // Declared first, so that it has ended before its folder is removed.
    _process: Process,
    _folder: TempDir,
    port: u16,
}

impl Gitea {
    pub const USERNAME: &str = "mirror";
    pub const PASSWORD: &str = "hunter2-hunter2";

    pub fn start() -> Self {
        let folder = TempDir::with_prefix("tofumirror-gitea-").unwrap();
        // Gitea puts its own URL in its challenges, so it cannot pick the port itself.
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap().local_addr().unwrap().port();
        let (root, Certificates { certificate, key, .. }) = (folder.path(), Certificates::write(folder.path()));
        let (work, certificate, key) = (root.display(), certificate.display(), key.display());
        let settings = format!(
            "WORK_PATH = {work}\n\
             [server]\nPROTOCOL = https\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\n\
             ROOT_URL = https://localhost:{port}/\nCERT_FILE = {certificate}\nKEY_FILE = {key}\n\
             DISABLE_SSH = true\nOFFLINE_MODE = true\n\
             [database]\nDB_TYPE = sqlite3\n[security]\nINSTALL_LOCK = true\n\
             [service]\nREQUIRE_SIGNIN_VIEW = true\n[cron.update_checker]\nENABLED = false\n"
        );
        fs::write(root.join("app.ini"), settings).unwrap();
        // That user may not be able to reach the tools' folder. `cp` makes the copy, because a file that this process
        // had open could be inherited by another test's child, and could then not be run.
        assert!(Command::new("cp").arg(tool("gitea")).arg(root).status().unwrap().success());
        let is_root = root.metadata().unwrap().uid() == 0;
        if is_root {
            let files = fs::read_dir(root).unwrap().map(|file| file.unwrap().path());
            files.chain([root.to_owned()]).for_each(|path| chown(path, Some(NOBODY), Some(NOBODY)).unwrap());
        }
        let spawn = |arguments: &str| {
            let mut command = Command::new(root.join("gitea"));
            command.args(["--config", "app.ini"]).args(arguments.split(' ')).current_dir(root).stdin(Stdio::null());
            command.env_clear().env("HOME", root).env("USER", "gitea").env("PATH", std::env::var_os("PATH").unwrap());
            if is_root {
                command.uid(NOBODY).gid(NOBODY);
            }
            Process::spawn(&mut command)
        };
        let (username, password) = (Self::USERNAME, Self::PASSWORD);
        let account = format!("--username {username} --password {password} --email mirror@example.com");
        for arguments in ["migrate", &format!("admin user create {account} --must-change-password=false")] {
            let mut process = spawn(arguments);
            assert!(process.wait().success(), "gitea {arguments}: {}{}", process.stdout(), process.stderr());
        }
        let process = spawn("web");
        let login = format!("Basic {}", BASE64_STANDARD.encode(format!("{username}:{password}")));
        let headers = [("authorization", &*login), ("content-type", "application/json")];
        let (url, body) =
            (format!("https://localhost:{port}/api/v1/orgs"), json!({ "username": "infra", "visibility": "private" }));
        let reply = eventually(2, || fetch("POST", &url, &headers, body.to_string().as_bytes()).ok());
        assert!(
            reply.is_some_and(|it| it.status == 201),
            "Gitea did not start: {}{}",
            process.stdout(),
            process.stderr()
        );
        Self { _process: process, _folder: folder, port }
    }

    pub fn host(&self) -> String {
        format!("localhost:{}", self.port)
    }

    /// The organisation, as `--to` and `--from` take it.
    pub fn store(&self) -> String {
        format!("{}/infra", self.host())
    }
}
