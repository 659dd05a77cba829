//! The files of a module package, and the reproducible zip of them.
//!
//! tofu would unpack a link as a file with the link's text, so links are replaced by what they point to.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufWriter, Write};
use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use globset::Glob;
use model::{MAX_LINKS, Unresolved, normalize, resolve_links};
use zip::write::SimpleFileOptions;

use crate::error::{Error, FileFault, Unusable};
use crate::limits::{Budget, MAX_PATH_LENGTH, MAX_UNPACKED_ENTRIES};

#[derive(Default)]
pub struct Contents {
    entries: BTreeMap<String, Entry>,
    /// About what is missing from the entries.
    warnings: Vec<String>,
}

#[derive(Clone)]
pub enum Entry {
    File { path: PathBuf, size: u64, executable: bool },
    Link(String),
}

/// An entry is dated 1980 and uncompressed, so that no compressor can change the bytes.
pub fn zip_options(executable: bool) -> SimpleFileOptions {
    let options = SimpleFileOptions::DEFAULT.compression_method(zip::CompressionMethod::Stored);
    options.system(zip::System::Unix).unix_permissions(if executable { 0o755 } else { 0o644 })
}

pub fn invalid_file(name: &str, fault: FileFault) -> Error {
    Unusable::ModuleFile { name: name.to_owned(), fault }.into()
}

impl Contents {
    /// `leave_out` gets each path below `root`, and whether it is a folder.
    pub fn of_folder(root: &Path, leave_out: &dyn Fn(&Path, bool) -> bool) -> Result<Self, Error> {
        let (mut contents, mut budget, mut folders) = (Self::default(), Budget::default(), vec![String::new()]);
        while let Some(folder) = folders.pop() {
            for entry in fs_err::read_dir(root.join(&folder))? {
                let entry = entry?;
                let name = entry
                    .file_name()
                    .into_string()
                    .map_err(|name| invalid_file(&name.to_string_lossy(), FileFault::NotUtf8))?;
                let (name, metadata) = (format!("{folder}{name}"), entry.metadata()?);
                if leave_out(Path::new(&name), metadata.is_dir()) {
                    continue;
                }
                budget.spend(metadata.len())?;
                if metadata.is_dir() {
                    folders.push(format!("{name}/"));
                } else if metadata.is_symlink() {
                    let target = fs_err::read_link(entry.path())?.to_string_lossy().replace(MAIN_SEPARATOR, "/");
                    contents.add(&name, Entry::Link(target))?;
                } else if metadata.is_file() {
                    contents.add(
                        &name,
                        Entry::File { path: entry.path(), size: metadata.len(), executable: is_executable(&metadata) },
                    )?;
                }
            }
        }
        Ok(contents)
    }

    pub fn add(&mut self, name: &str, entry: Entry) -> Result<(), Error> {
        if name.len() > MAX_PATH_LENGTH || matches!(&entry, Entry::Link(target) if target.len() > MAX_PATH_LENGTH) {
            return Err(invalid_file(&format!("{name:.60}"), FileFault::LongPath));
        }
        // tofu takes a backslash for a separator when it looks for `..`.
        if name.starts_with('/') || name.split(['/', '\\']).any(|segment| segment == "..") {
            return Err(invalid_file(name, FileFault::OutsidePath));
        }
        self.entries.insert(
            normalize(name).filter(|name| !name.is_empty()).ok_or_else(|| invalid_file(name, FileFault::NoName))?,
            entry,
        );
        Ok(())
    }

    pub fn warn(&mut self, warning: String) {
        self.warnings.push(warning);
    }

    /// A tar's hard link, which names an earlier entry.
    pub(super) fn add_copy(&mut self, name: &str, original: &str) -> Result<(), Error> {
        let entry = normalize(original)
            .filter(|_| !original.starts_with('/'))
            .and_then(|original| self.entries.get(&original).cloned());
        self.add(name, entry.ok_or_else(|| invalid_file(name, FileFault::OutsideLink))?)
    }

    /// The name of each file and link, without its folder.
    pub fn file_names(&self) -> impl Iterator<Item = &str> {
        self.entries.keys().filter_map(|name| name.rsplit('/').next())
    }

    /// Resolves a location's subdirectory. As for go-getter, it may be a pattern that matches exactly one path.
    pub fn find_folder(&self, subdir: &str) -> Result<String, Error> {
        let is_folder =
            |path: &str| Ok::<_, Error>(self.resolve(path)?.is_some_and(|it| self.below(&it).next().is_some()));
        if is_folder(subdir)? {
            return Ok(subdir.to_owned());
        }
        let (mut paths, mut budget) = (vec![String::new()], Budget::default());
        for segment in subdir.split('/') {
            let pattern =
                Glob::new(segment).map_err(|_| invalid_file(subdir, FileFault::NotAFolder))?.compile_matcher();
            for path in std::mem::take(&mut paths) {
                let Some(real) = self.resolve(&path)? else { continue };
                let names: BTreeSet<_> = self.below(&real).filter_map(|(_, rest)| rest.split('/').next()).collect();
                for name in names.into_iter().filter(|name| pattern.is_match(name)) {
                    // Links to folders can multiply the matches with each segment.
                    budget.spend(0)?;
                    paths.push(if path.is_empty() { name.to_owned() } else { format!("{path}/{name}") });
                }
            }
        }
        match &paths[..] {
            [only] if is_folder(only)? => Ok(only.clone()),
            [] | [_] => Err(invalid_file(subdir, FileFault::NotAFolder)),
            _ => Err(invalid_file(subdir, FileFault::Ambiguous)),
        }
    }

    /// The entries under a folder, with the rest of their names.
    fn below<'a>(&'a self, folder: &str) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
        let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        self.entries
            .range(prefix.clone()..)
            .map_while(move |(name, _)| Some((name.as_str(), name.strip_prefix(&prefix)?)))
    }

    /// The name without links in it, or `None` if the links form a cycle.
    fn resolve(&self, name: &str) -> Result<Option<String>, Error> {
        let target_of = |path: &str| match self.entries.get(path)? {
            Entry::Link(target) => Some(target.as_str()),
            Entry::File { .. } => None,
        };
        match resolve_links(name, target_of) {
            Ok(real) => Ok(Some(real)),
            Err(Unresolved::Cycle) => Ok(None),
            Err(Unresolved::LongChain) => Err(invalid_file(name, FileFault::LongChain)),
            Err(Unresolved::LeavesPackage) => Err(invalid_file(name, FileFault::OutsideLink)),
        }
    }

    /// Each name of the zip with the file behind it, and a warning for each broken link.
    fn flatten(&self) -> Result<(BTreeMap<String, &Entry>, Vec<String>), Error> {
        let (mut files, mut warnings, mut budget) = (BTreeMap::new(), self.warnings.clone(), Budget::default());
        // The name in the zip, the name here, and the links to folders that led to it.
        let mut unplaced: Vec<(String, &str, Vec<&str>)> =
            self.entries.keys().map(|name| (name.clone(), name.as_str(), Vec::new())).collect();
        while let Some((name, own, mut through)) = unplaced.pop() {
            if through.len() > MAX_LINKS || unplaced.len() > MAX_UNPACKED_ENTRIES {
                return Err(invalid_file(own, FileFault::TooManyLinks));
            }
            if self.below(own).next().is_some() {
                return Err(invalid_file(own, FileFault::FolderAndFile));
            }
            let real = self.resolve(own)?;
            if let Some(file @ Entry::File { size, .. }) = real.as_ref().and_then(|real| self.entries.get(real)) {
                budget.spend(*size)?;
                files.insert(name, file);
                continue;
            }
            budget.spend(0)?;
            through.push(own);
            let inside: Vec<_> = real.iter().flat_map(|real| self.below(real)).collect();
            if inside.is_empty() || inside.iter().any(|(entry, _)| through.contains(entry)) {
                warnings.push(format!(
                    "the link {name:?} is left out, because its target is missing or it points back to itself"
                ));
                continue;
            }
            unplaced.extend(inside.into_iter().map(|(entry, rest)| (format!("{name}/{rest}"), entry, through.clone())));
        }
        if files.is_empty() {
            return Err(Unusable::EmptyModule.into());
        }
        Ok((files, warnings))
    }

    /// Fails if [`Contents::write_zip`] would reject the files.
    pub fn check(&self) -> Result<(), Error> {
        self.flatten().map(drop)
    }

    /// The entries are sorted. Returns warnings.
    pub fn write_zip(&self, file: std::fs::File) -> Result<Vec<String>, Error> {
        let (files, warnings) = self.flatten()?;
        let mut zip = zip::ZipWriter::new(BufWriter::new(file));
        for (name, entry) in files {
            let Entry::File { path, executable, .. } = entry else { continue };
            zip.start_file(name, zip_options(*executable)).map_err(io::Error::from)?;
            io::copy(&mut fs_err::File::open(path)?, &mut zip)?;
        }
        zip.finish().map_err(io::Error::from)?.flush()?;
        Ok(warnings)
    }
}

#[cfg(unix)]
fn is_executable(metadata: &std::fs::Metadata) -> bool {
    std::os::unix::fs::PermissionsExt::mode(&metadata.permissions()) & 0o100 != 0
}

#[cfg(not(unix))]
fn is_executable(_metadata: &std::fs::Metadata) -> bool {
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `a>b` is a link from `a` to `b`.
    fn names(entries: &[&str]) -> Result<(Vec<String>, usize), Error> {
        let mut contents = Contents::default();
        for entry in entries {
            match entry.split_once('>') {
                Some((name, target)) => contents.add(name, Entry::Link(target.to_owned()))?,
                None => contents.add(entry, Entry::File { path: PathBuf::new(), size: 1, executable: false })?,
            }
        }
        contents.flatten().map(|(files, warnings)| (files.into_keys().collect(), warnings.len()))
    }

    #[test]
    fn links_become_what_they_point_to() {
        let (files, warnings) =
            names(&["m/a.tf", "b.tf>m/a.tf", "e/m>../m", "c.tf>e/m/a.tf", "gone>x", "m2/up>..", "l>l"]).unwrap();
        assert_eq!(files, ["b.tf", "c.tf", "e/m/a.tf", "m/a.tf"]);
        assert_eq!(warnings, 3);
    }

    #[test]
    fn nothing_leaves_the_package() {
        for entries in [
            &["../a"][..],
            &["/a"],
            &["a\\..\\b"],
            &["a>/b"],
            &["a>../b"],
            &["d/up>..", "a>d/up/../b"],
            &["a>b", "a/c"],
        ] {
            // The extra file rules out a failure for being empty.
            assert!(names(&[entries, &["main.tf"]].concat()).is_err(), "{entries:?}");
        }
    }
}
