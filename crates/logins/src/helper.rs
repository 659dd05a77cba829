//! Runs credential helpers: Docker's for registries, and tofu's for origins. What they print is never shown.

use std::path::PathBuf;
use std::process::{Output, Stdio};
use std::time::Duration;

use estate::folder_entries;
use model::{Hostname, Platform};
use net::Secret;
use oci::Login;
use serde::Deserialize;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::environment::Environment;
use crate::error::Error;
use crate::user::User;

/// Docker marks an identity token with this user name.
pub(crate) fn login(username: &str, secret: &str) -> Login {
    match username {
        "<token>" => Login::Token { refresh: Secret::new(secret), access: None },
        _ => Login::Password { username: username.to_owned(), password: Secret::new(secret) },
    }
}

/// The error completes a sentence about the helper.
pub(crate) async fn registry_login(
    environment: &Environment,
    helper: &str,
    host: &str,
    timeout: Duration,
) -> Result<Option<Login>, String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Reply {
        username: String,
        secret: String,
    }
    let program = format!("docker-credential-{helper}");
    // Docker stores a login under the bare host, and tofu asks for it with a scheme.
    let servers = match host {
        "docker.io" => ["https://index.docker.io/v1/".to_owned(), host.to_owned()],
        _ => [host.to_owned(), format!("https://{host}")],
    };
    for server in servers {
        let output = run(Command::new(environment.program(program.as_ref())).arg("get"), &server, timeout).await?;
        if output.status.success() {
            let reply: Reply =
                serde_json::from_slice(&output.stdout).map_err(|_| "printed no credential".to_owned())?;
            if !reply.secret.is_empty() {
                return Ok(Some(login(&reply.username, &reply.secret)));
            }
        } else if !String::from_utf8_lossy(&output.stdout).contains("credentials not found") {
            return Err(format!("ended with {}; run `echo {server} | {program} get` to see why", output.status));
        }
    }
    Ok(None)
}

/// The token for an origin or a network mirror: from a variable, a `credentials` block, or the `credentials_helper`.
pub async fn origin_token(user: &User, host: &Hostname) -> Result<Option<Secret>, Error> {
    #[derive(Deserialize)]
    struct Reply {
        token: Option<String>,
    }
    let config = user.tofu_config()?;
    if let Some(token) = config.merged.tokens.get(host) {
        return Ok(Some(Secret::new(token)));
    }
    let Some((name, arguments)) = &config.merged.credentials_helper else { return Ok(None) };
    let Some(program) = find_plugin(&user.environment, &format!("terraform-credentials-{name}")) else {
        (user.warn)(format!("the credentials helper `{name}` is not installed in tofu's plugin folder"));
        return Ok(None);
    };
    let failed = |reason| Error::Helper { program: program.clone(), reason };
    let mut command = Command::new(&program);
    let output = run(command.args(arguments).arg("get").arg(host.ascii()), "", user.timeout).await.map_err(failed)?;
    let reply = serde_json::from_slice::<Reply>(&output.stdout).ok().filter(|_| output.status.success());
    Ok(reply.ok_or_else(|| failed(format!("gave no answer for `{host}` ({})", output.status)))?.token.map(Secret::new))
}

/// tofu looks in its plugin folders and their `<os>_<arch>` folders, and not on `PATH`.
fn find_plugin(environment: &Environment, name: &str) -> Option<PathBuf> {
    let tops = [environment.terraform_folder(), environment.tofu_folder("XDG_DATA_HOME")].into_iter().flatten();
    let folders = tops.flat_map(|top| [top.join("plugins"), top.join("plugins").join(Platform::current().to_string())]);
    let mut all = folders.filter_map(|folder| folder_entries(&folder).ok()).flatten();
    let is_it =
        |file: &str| file.strip_prefix(name).is_some_and(|rest| matches!(rest, "" | ".exe") || rest.starts_with("_v"));
    all.find(|(file, _)| is_it(file)).map(|(_, path)| path)
}

async fn run(command: &mut Command, input: &str, timeout: Duration) -> Result<Output, String> {
    let command = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true);
    let mut child =
        command.spawn().map_err(|error| format!("cannot be started: {error}; install it, or remove that setting"))?;
    if let Some(mut stdin) = child.stdin.take() {
        // A helper may answer without reading.
        stdin.write_all(input.as_bytes()).await.ok();
    }
    let finished = tokio::time::timeout(timeout, child.wait_with_output()).await;
    finished
        .map_err(|_| format!("gave no answer in {} s", timeout.as_secs()))?
        .map_err(|error| format!("failed: {error}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::environment::System;

    #[test]
    fn a_helper_for_another_processor_is_passed_over() {
        let (home, platform) = (tempfile::tempdir().unwrap(), Platform::current());
        let [_, own] = [format!("{}_0ther", platform.os()), platform.to_string()].map(|name| {
            let folder = home.path().join(".terraform.d/plugins").join(name);
            std::fs::create_dir_all(&folder).and_then(|()| std::fs::write(folder.join("helper"), "")).unwrap();
            folder.join("helper")
        });
        assert_eq!(find_plugin(&Environment::of(System::MacOs, &[("HOME", home.path())]), "helper"), Some(own));
    }
}
