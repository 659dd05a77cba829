//! `install tofu`: checks a mirrored release of tofu again, and unpacks its program.

use std::io;
use std::path::{Path, PathBuf};

use flate2::read::GzDecoder;
use logins::Side;
use model::{Address, Constraints, Platform, Platforms, StoreLocation};
use oci::{Access, Staging, durable};
use package::MAX_ZIP_SIZE;

use super::overwrite::Inputs;
use super::pipeline;
use crate::acquire::{Acquirer, Task};
use crate::cache::Cache;
use crate::context::Context;
use crate::error::{Error, Missing, Remedy, Unusable, Usage};
use crate::installable::installable;
use crate::report::{Item, Output, Report, Status};
use crate::resolve::{Chosen, Resolver};
use crate::sources::Source;

#[derive(Debug)]
pub struct InstallOptions {
    /// Defaults to the `versions` of the settings, or else to any stable version.
    pub version: Option<Constraints>,
    pub platform: Platform,
    /// The folder to write the program to.
    pub output: PathBuf,
}

pub async fn install_tofu(context: &Context, from: &StoreLocation, options: &InstallOptions) -> Result<Report, Error> {
    let InstallOptions { version, platform, output } = options;
    let program = output.join(if platform.os() == "windows" { "tofu.exe" } else { "tofu" });
    for (path, is_expected, expected) in
        [(output, output.is_dir(), "folder"), (&program, program.is_file(), "regular file")]
    {
        if path.exists() && !is_expected {
            return Err(Usage::OutputInTheWay { path: path.clone(), expected }.into());
        }
    }
    if program.exists() {
        Inputs::of(&context.config, Some(from), &[]).protect(&program)?;
    }
    let (source, cache) =
        (Source::open(context, Some(from), Side::OnlyRegistry)?, pipeline::cache(context, Access::Pull));
    let acquirer = Acquirer::new(context, &cache, &source, None);
    let configured = context.config.settings.tofu.iter().flat_map(|tofu| &tofu.versions).map(|(range, _)| range);
    let mut ranges: Vec<_> = version.clone().map_or_else(|| configured.cloned().collect(), |range| vec![range]);
    ranges.extend(ranges.is_empty().then(Constraints::default));
    let Chosen { version, warnings, .. } = match Resolver::new(context, &acquirer).tofu_version(&ranges).await {
        Err(error @ Error::Refused(_)) => {
            let item = Item::failure(Address::Tofu, version.as_ref().and_then(Constraints::pinned), error);
            context.scheduler.announce(std::slice::from_ref(&item));
            return Ok(Report::new(vec![item]));
        }
        chosen => chosen.map_err(|error| error.with_remedy(Remedy::Mirror(Address::Tofu, Constraints::default())))?,
    };
    let task =
        Task { platforms: Platforms::Only([platform.clone()].into()), ..acquirer.task(&Address::Tofu, &version) };
    let before = oci::hash_file(&program).ok();
    let (item, output) = match Box::pin(install(&acquirer, &cache, &task, platform, &program)).await {
        Ok(item) => {
            let (digest, size) = oci::hash_file(&program)?;
            let status = before
                .map_or(Status::Added, |before| if before.0 == digest { Status::Unchanged } else { Status::Updated });
            (item.with_status(status), Some(Output { tar: Some((size, digest)), ..Output::of(vec![program]) }))
        }
        Err(error) => (task.item(Status::Failed).with_error(error), None),
    };
    let item = item.with_warnings(warnings);
    context.scheduler.announce(std::slice::from_ref(&item));
    Ok(Report { output, ..Report::new(vec![item]) })
}

async fn install(
    acquirer: &Acquirer<'_>,
    cache: &Cache,
    task: &Task,
    platform: &Platform,
    program: &Path,
) -> Result<Item, Error> {
    let find = acquirer.find(task, &task.platforms);
    let candidate = installable(&acquirer.config.settings.admission, task, find).await.into_result()?;
    let stored = candidate.found.stored().ok_or(Missing::TofuInProviderMirror)?;
    let missing = || Missing::Packages { reference: stored.artifact.reference(), platforms: [platform.clone()].into() };
    let tarball = stored.artifact.packages[platform].zip.as_ref().ok_or_else(missing)?;
    let tarball = cache.download_again(&*stored.repository, tarball, &task.label(platform)).await?;
    let program = program.to_owned();
    oci::blocking(move || unpack(&tarball, &program)).await?;
    let mut placement = stored.placement(task);
    placement.packages.retain(|package| package.platform.as_ref() == Some(platform));
    Ok(task
        .item(Status::Added)
        .with_release(&candidate.release)
        .with_placement(placement)
        .with_warnings(candidate.release.warnings()))
}

/// The program is renamed into place, so that an earlier one stays usable until then, even while it runs.
fn unpack(tarball: &Path, program: &Path) -> Result<(), Error> {
    let name = program.file_name().unwrap_or_default();
    let unusable = |reason: String| Unusable::TofuTarball { name: name.to_string_lossy().into_owned(), reason };
    let mut archive = tar::Archive::new(GzDecoder::new(fs_err::File::open(tarball)?));
    for entry in archive.entries()? {
        let mut entry = entry.map_err(|error| unusable(error.to_string()))?;
        if !entry.header().entry_type().is_file() || Path::new(".").join(entry.path()?) != Path::new(".").join(name) {
            continue;
        }
        if entry.size() > MAX_ZIP_SIZE {
            return Err(unusable("it is over the limit of 4 GiB".to_owned()).into());
        }
        let staging = Staging::beside(program)?;
        let (path, mut options) = (staging.path().join(name), std::fs::File::options());
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o755);
        let mut file = fs_err::File::from_parts(options.write(true).create_new(true).open(&path)?, &path);
        io::copy(&mut entry, &mut file)?;
        durable::sync(&file)?;
        drop(file);
        durable::rename(&path, program)?;
        return Ok(durable::sync_folder(durable::parent(program))?);
    }
    Err(unusable("there is no such file in it".to_owned()).into())
}
