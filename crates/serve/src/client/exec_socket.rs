//! The socket on which the wrappers of tofu and Terraform tell an `exec` of each `init` that its command starts.
//!
//! A wrapper sends a line of JSON, gets one with the variables for its program or with an error, and later says whether that succeeded.

use std::ffi::OsString;
use std::io::{self, BufRead, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures::stream::{self, StreamExt};
use mirror::InitCommand;
use model::Program;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixListener;

use super::exec_init::Preparer;

/// In the folder of the `exec`, which only the user can open.
const SOCKET: &str = "s";
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
const SUCCEEDED: &str = "succeeded\n";

#[derive(Serialize, Deserialize)]
struct Request {
    program: String,
    folder: PathBuf,
    variables: Vec<(String, String)>,
    may_differ: bool,
}

/// A wrapper's side. Dropping it reports a failure.
pub struct AnnouncedInit {
    /// To add to the program's environment.
    pub variables: Vec<(String, OsString)>,
    connection: UnixStream,
}

impl AnnouncedInit {
    /// Waits until the `exec` whose folder is `exec` is ready for the command. The inner error is its refusal.
    pub fn new(exec: &Path, command: &InitCommand) -> io::Result<Result<Self, String>> {
        let variables = command.environment.all().map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        let request = Request {
            program: command.program().to_string(),
            folder: std::path::absolute(&command.folder)?,
            variables,
            may_differ: command.may_differ,
        };
        let (mut connection, mut reply) = (UnixStream::connect(exec.join(SOCKET))?, String::new());
        connection.write_all(line(&request)?.as_bytes())?;
        io::BufReader::new(&connection).read_line(&mut reply)?;
        Ok(serde_json::from_str::<Result<_, _>>(&reply)?.map(|variables| Self { variables, connection }))
    }

    /// Returns once the lock file is as it should stay.
    pub fn finish(mut self, has_succeeded: bool) {
        let outcome = if has_succeeded { SUCCEEDED } else { "failed\n" };
        self.connection.write_all(outcome.as_bytes()).and_then(|()| self.connection.read(&mut [0])).ok();
    }
}

/// `None` if there can be no socket, as when its path is too long. Each `init` then downloads its providers itself.
pub(super) fn bind(exec: &Path) -> Option<UnixListener> {
    UnixListener::bind(exec.join(SOCKET)).inspect_err(|error| tracing::warn!("providers are not linked: {error}")).ok()
}

/// Runs until it is dropped.
pub(super) async fn serve(listener: &UnixListener, preparer: &Preparer<'_>) {
    let accept = async |()| loop {
        match listener.accept().await {
            Ok((connection, _)) => return Some((connection, ())),
            // A lack of file descriptors passes, and the wrappers would otherwise wait for ever.
            Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
        }
    };
    let attend = async |connection| {
        if let Err(error) = Box::pin(attend(connection, preparer)).await {
            tracing::warn!("providers are not linked: {error}");
        }
    };
    stream::unfold((), accept).for_each_concurrent(None, attend).await;
}

async fn attend(connection: tokio::net::UnixStream, preparer: &Preparer<'_>) -> io::Result<()> {
    let (mut connection, mut text) = (BufReader::new(connection), String::new());
    connection.read_line(&mut text).await?;
    // The parser's own message may quote a variable.
    let Request { program, folder, variables, may_differ } =
        serde_json::from_str(&text).map_err(|_| io::ErrorKind::InvalidData)?;
    let environment = variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
    let program = Program::of_command(&program).ok_or(io::ErrorKind::InvalidData)?;
    let mut command = InitCommand::new(program, folder, environment);
    command.may_differ = may_differ;
    let prepared = preparer.read_and_prepare(command).await;
    let reply = prepared.as_ref().map(|prepared| &prepared.variables).map_err(ToString::to_string);
    connection.write_all(line(&reply)?.as_bytes()).await?;
    let Ok(prepared) = prepared else { return Ok(()) };
    text.clear();
    tokio::select! {
        read = connection.read_line(&mut text) => read?,
        never = async { prepared.init.fetch_ahead().await; std::future::pending().await } => never,
    };
    prepared.finish(text == SUCCEEDED).map(drop)
}

fn line(message: &impl Serialize) -> io::Result<String> {
    Ok(serde_json::to_string(message)? + "\n")
}
