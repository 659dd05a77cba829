//! The root modules that the command of an `exec` may run in, and how they are read.

use std::path::PathBuf;
use std::sync::Arc;

use estate::Scope;
use tokio::sync::oneshot;

use crate::context::Context;
use crate::error::Error;
use crate::linking::InitCommand;
use crate::resolve::{Purpose, Resolution};

#[derive(Clone)]
pub enum Roots {
    In(Vec<PathBuf>, Scope),
    Of(Arc<InitCommand>),
}

impl Roots {
    pub(super) fn purpose(&self) -> Purpose {
        match self {
            Self::In(_, scope) => Purpose::Run(*scope),
            Self::Of(command) => command.purpose(),
        }
    }

    fn read(self, context: &Context) -> Result<Resolution, Error> {
        let purpose = self.purpose();
        match self {
            Self::In(mut paths, _) => {
                paths.retain(|path| path.exists());
                Resolution::read(context, &paths, purpose)
            }
            Self::Of(command) => {
                let folder = [command.folder.clone()];
                let variables = move |name: &str| command.environment.text_or_empty(name).map(str::to_owned);
                Resolution::read_with(context, &folder, purpose, Arc::new(variables))
            }
        }
    }
}

/// Reads root modules on a thread that can be abandoned, since a folder may be huge, or on a disk that hangs.
pub(super) fn read_in_background(context: &Arc<Context>, roots: Roots) -> impl Future<Output = Resolution> + use<> {
    let (context, (sender, resolution)) = (context.clone(), oneshot::channel());
    let empty = Resolution::empty(&context.config, roots.purpose());
    std::thread::spawn(move || match roots.read(&context) {
        Ok(resolution) => drop(sender.send(resolution)),
        Err(error) => tracing::debug!("the set cannot be read: {error}"),
    });
    async { resolution.await.unwrap_or(empty) }
}
