//! Whether tofu can install a mirrored module by its `oci://` source alone.

use std::path::Path;
use std::sync::Arc;

use model::{ModuleSource, Platform, Program};

use super::folder::Folder;
use super::package::Package;
use super::reader::Reader;
use super::root::Root;
use crate::acquire::{Acquirer, Stored, Task};
use crate::context::Context;
use crate::error::Error;

/// Whether the module, or a local module below it, has a call that tofu would follow to the internet.
pub(crate) async fn calls_remote_module(
    context: &Context,
    acquirer: &Acquirer<'_>,
    task: &Task,
    stored: &Stored,
) -> Result<bool, Error> {
    let (zip, name) = (acquirer.zip_file(task, stored, &Platform::ANY).await?, task.label(&Platform::ANY));
    let top = stored.artifact.metadata().into_values().find_map(|metadata| metadata.subdir).unwrap_or_default();
    let reader = Reader::new(&context.events);
    let read = move || {
        let mut root = Root::new(Path::new(""), Program::Tofu);
        if let Some(folder) = Folder::in_package(&Arc::new(Package::of_zip(name, &zip)?), &top) {
            reader.add(&mut root, &folder, 1);
        }
        Ok::<_, Error>(root)
    };
    let mut root = oci::blocking(read).await?;
    root.skip_direct_calls(&context.config);
    Ok(root.calls.iter().any(|it| !matches!(it.call.source, ModuleSource::Oci(_))))
}
