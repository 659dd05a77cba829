//! The files of a mirrored module, in the form in which `estate` reads them.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use estate::{ModuleSource, Package, PackageEntry, PackageError};
use git::{Objects, TreeEntry};
use model::{Platform, normalize};
use package::ZipReader;

use crate::acquire::{Acquirer, Stored, Task};
use crate::error::{Error, Unusable};

/// The files in a registry module's zip.
pub(super) async fn of_zip(acquirer: &Acquirer<'_>, task: &Task, stored: &Stored) -> Result<Arc<Package>, Error> {
    let (path, name) = (acquirer.zip_file(task, stored, &Platform::ANY).await?, task.label(&Platform::ANY));
    oci::blocking(move || {
        let zip = Arc::new(ZipReader::open(&path).map_err(Unusable::unreadable_module)?);
        let names = zip.names().map_err(Unusable::unreadable_module)?.into_iter().enumerate();
        let entries = names.filter(|(_, name)| !name.ends_with('/')).filter_map(|(number, name)| {
            let zip = zip.clone();
            Some((
                normalize(&name)?,
                file(move |limit| Ok(zip.start_of(number, limit).map_err(Unusable::unreadable_module)?)),
            ))
        });
        Ok(Arc::new(Package::new(name, entries.collect())))
    })
    .await
}

/// The files in the zip of a git commit, and the commit of each submodule by its path.
pub(super) fn of_commit(name: String, zip: &Path, commit: &str) -> Result<(Package, BTreeMap<String, String>), Error> {
    let (objects, mut entries, mut submodules) =
        (Arc::new(Objects::open(zip, commit)?), BTreeMap::new(), BTreeMap::new());
    for (path, entry) in objects.tree()? {
        let objects = objects.clone();
        match entry {
            TreeEntry::File(id) => drop(entries.insert(path, file(move |limit| Ok(objects.blob(&id, limit)?)))),
            TreeEntry::Link(target) => drop(entries.insert(path, PackageEntry::Link(target))),
            TreeEntry::Submodule(commit) => drop(submodules.insert(path, commit)),
        }
    }
    Ok((Package::new(name, entries), submodules))
}

fn file(read: impl Fn(u64) -> Result<Vec<u8>, Error> + Send + Sync + 'static) -> PackageEntry {
    PackageEntry::File(Arc::new(move |limit| read(limit).map_err(|error| Arc::new(error) as PackageError)))
}

/// Whether the module, or a local module below it, has a call that tofu would follow to the internet.
///
/// If so, tofu cannot install it by its `oci://` source alone.
pub(crate) async fn calls_remote_module(acquirer: &Acquirer<'_>, task: &Task, stored: &Stored) -> Result<bool, Error> {
    let (package, direct) = (of_zip(acquirer, task, stored).await?, acquirer.config.settings.direct.clone());
    let top = stored.artifact.subdir();
    let calls = oci::blocking(move || estate::calls_of(&package, &top, &direct)).await;
    Ok(calls.iter().any(|call| !matches!(call.source, ModuleSource::Oci(_))))
}
