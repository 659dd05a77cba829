//! Makes git repositories, and serves them through `git http-backend` so that shallow fetches work as on GitHub.

use std::io::{Seek, Write};
use std::path::Path;
use std::process::Command;

use axum::extract::Request;
use axum::response::Response;

use crate::server::{header, respond};

/// git without the machine's or the user's settings.
fn git() -> Command {
    let mut git = Command::new("git");
    git.env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default()).env("GIT_CONFIG_NOSYSTEM", "1");
    git
}

/// Commits and tags everything in a folder, and returns the commit, which depends on the content alone.
pub(super) fn commit(folder: &Path, tag: &str) -> String {
    let run = |arguments: &[&str]| {
        let output = git()
            .current_dir(folder)
            .envs(["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"].map(|name| (name, "2020-01-01T00:00:00Z")))
            .args(["-c", "user.name=Test publisher", "-c", "user.email=publisher@example.com"])
            .args(arguments)
            .output()
            .expect("git is missing; install it with the system's package manager");
        assert!(output.status.success(), "git {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    };
    run(&["init", "--initial-branch=main", "--object-format=sha1"]);
    run(&["add", "--all", "--force"]);
    run(&["commit", "--allow-empty", "--message=Release"]);
    run(&["tag", tag]);
    run(&["rev-parse", "HEAD"])
}

pub(super) async fn serve(root: &Path, request: Request) -> Response {
    let (parts, body) = request.into_parts();
    let Ok(body) = axum::body::to_bytes(body, usize::MAX).await else { return respond(400, &[], ()) };
    let mut input = tempfile::tempfile().unwrap();
    input.write_all(&body).and_then(|()| input.rewind()).unwrap();

    let mut backend = git();
    backend
        .arg("http-backend")
        .stdin(input)
        .env("GIT_PROJECT_ROOT", root)
        .env("GIT_HTTP_EXPORT_ALL", "1")
        .env("REQUEST_METHOD", parts.method.as_str())
        .env("PATH_INFO", parts.uri.path().trim_start_matches("/git"))
        .env("QUERY_STRING", parts.uri.query().unwrap_or_default());
    let variables = [
        ("CONTENT_TYPE", "content-type"),
        ("HTTP_CONTENT_ENCODING", "content-encoding"),
        ("GIT_PROTOCOL", "git-protocol"),
    ];
    backend.envs(variables.iter().filter_map(|(variable, name)| Some((variable, header(&parts.headers, name)?))));
    let mut output = tokio::task::spawn_blocking(move || backend.output()).await.unwrap().unwrap().stdout;

    let Some(end) = output.windows(4).position(|bytes| bytes == b"\r\n\r\n") else { return respond(500, &[], ()) };
    let body = output.split_off(end + 4);
    let head = String::from_utf8_lossy(&output);
    let (status, headers): (Vec<_>, Vec<_>) =
        head.lines().filter_map(|line| line.split_once(": ")).partition(|(name, _)| *name == "Status");
    respond(status.first().map_or(200, |(_, status)| status[..3].parse().unwrap()), &headers, body)
}
