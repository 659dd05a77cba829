//! `exec`: serves a store on loopback for as long as a command runs.

use std::future::pending;

use logins::Environment;
use mirror::{Context, Event};
use model::StoreLocation;
use serve::Loopback;
use serve::client::{Exec, git_variables};

use crate::child::{self, Running};
use crate::command_line::{CommandLine, PROVIDER_CACHE};
use crate::error::Error;
use crate::terminal::Terminal;
use crate::{shim, signal};

/// Returns the command's exit code, or 3 if it has failed because of a conflict with `tofumirror.lock`.
pub(crate) async fn run(
    context: Context,
    from: &StoreLocation,
    line: &CommandLine,
    terminal: &Terminal,
) -> Result<i32, Error> {
    line.check_before_plan(context.config.settings_file.as_deref(), &context.user().environment)?;
    let not_started = |cause| Error::NotStarted { program: line.0[0].display().to_string(), cause };
    let mut command = tokio::process::Command::from(shim::next(line).map_err(not_started)?);
    let intent = line.intent(&context.user().environment, command.as_std().get_program().as_ref());
    let mut exec = Exec::open(context, from, intent).await?;
    let server = Loopback::bind().await?;
    let endpoint = server.endpoint();
    #[cfg_attr(not(unix), expect(unused_mut, reason = "only Unix has wrappers"))]
    let mut variables = exec.prepare(&endpoint).await?;
    let mut arguments = line.0[1..].to_vec();
    #[cfg(unix)]
    variables.extend(shim::wrap(&exec.programs_folder(), line, &mut arguments).map_err(mirror::Error::from)?);
    if line.bypasses_provider_cache() {
        arguments.retain(|word| word != "--provider-cache" && word != "--provider-cache=true");
    }
    let so_far = || std::env::vars_os().chain(variables.iter().map(|(name, value)| (name.into(), value.clone())));
    let for_git = git_variables(&so_far().collect::<Environment>(), line.installs());
    let for_init = Box::pin(exec.prepare_init(line.environment_for_reading(so_far()))).await?;
    command.args(arguments).envs(variables).envs(for_git).envs(for_init);
    for name in PROVIDER_CACHE.into_iter().filter(|_| line.bypasses_provider_cache()) {
        command.env_remove(name);
    }
    terminal.hand_over();
    let mut running = Running::spawn(&mut command).map_err(not_started)?;
    // The server raises the limit on open files, which the command should not inherit.
    let serving = server.start(exec.backend());
    let status = tokio::select! {
        status = running.wait() => status?,
        never = async { Box::pin(exec.assist()).await; pending().await } => never,
    };
    serving.stop().await;
    match exec.finish(status.success()).await {
        // The program says this only of a file that it has written itself.
        Ok(Some(lock_file)) => terminal.remark(&format!("wrote `{}`; review it, and commit it", lock_file.display())),
        Ok(None) => {}
        Err(error) => terminal.warning(&error.to_string()),
    }

    let has_failed = status.code().is_some_and(|code| code != 0 && !(code == 2 && line.has_detailed_exit_code()));
    let mut has_conflict = false;
    if has_failed && !running.was_signalled {
        tokio::select! {
            (items, warnings) = Box::pin(exec.explain()) => {
                for warning in &warnings {
                    terminal.warning(warning);
                }
                terminal.observe(Event::Done(&items));
                has_conflict = items.iter().filter_map(|item| item.error.as_ref()).any(mirror::Error::is_lock_conflict);
            }
            _ = signal::listen() => {}
        }
    }
    drop(exec);
    // `end_like` does not return after Ctrl-C.
    oci::TemporaryFolder::remove_before_exit();
    Ok(if has_conflict { 3 } else { child::end_like(status) })
}
