//! The files of a mirrored module, in the form in which `estate` reads them.

use std::sync::Arc;

use estate::{ModuleSource, Package, PackageEntry, PackageError};
use git::{Files, TreeEntry};
use model::{Platform, Unresolved, normalize, resolve_links};
use package::ZipReader;
use tokio::sync::Semaphore;

use crate::acquire::{Acquirer, Stored, Task};
use crate::error::{Error, Gap, Unusable};

/// A reader of a git module may wait for a download, which needs the other blocking threads.
static READERS: Semaphore = Semaphore::const_new(16);

/// Runs work that reads the files of a package.
pub(super) async fn read<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let _slot = READERS.acquire().await;
    oci::blocking(work).await
}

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

/// The files of a git commit, without those of its submodules, and what is not followed in them.
pub(super) async fn of_commit(name: String, files: &Arc<Files>) -> Result<(Package, Vec<Gap>), Error> {
    let (links, pointers) = (files.links().await?, files.large_file_pointers().await?);
    let target_of = |path: &str| links.get(path).map(String::as_str);
    let long = links.keys().find(|path| matches!(resolve_links(path, target_of), Err(Unresolved::LongChain)));
    let gaps = [(!pointers.is_empty()).then_some(Gap::LargeFiles(pointers)), long.cloned().map(Gap::LongChain)];
    let links = links.into_iter().map(|(path, target)| (path, PackageEntry::Link(target)));
    let entry = |(path, _): (&String, _)| {
        let (files, own) = (files.clone(), path.clone());
        (path.clone(), file(move |limit| Ok(files.read(&own, limit)?)))
    };
    let plain = files.entries().iter().filter(|(_, entry)| matches!(entry, TreeEntry::File(_))).map(entry);
    Ok((Package::new(name, plain.chain(links).collect()), gaps.into_iter().flatten().collect()))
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
    let calls = read(move || estate::calls_of(&package, &top, &direct)).await;
    Ok(calls.iter().any(|call| !matches!(call.source, ModuleSource::Oci(_))))
}
