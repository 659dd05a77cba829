//! Describes a provider release and writes its files as `goreleaser` would: zips, a checksum list and a signature.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::SystemTime;

use rand::rngs::StdRng;
use rand::{RngCore, SeedableRng};
use serde_json::Value;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use crate::{Key, file_sha256, files_below};

static PUBLISHER: LazyLock<Key> = LazyLock::new(Key::plain);

/// One version of a provider. The same description always gives the same bytes, and each platform's differ.
#[derive(Clone)]
pub struct Release {
    pub(crate) address: String,
    pub(crate) version: String,
    platforms: Vec<String>,
    executable: Executable,
    entries: Vec<(String, Vec<u8>)>,
    padding: u64,
    file_names: BTreeMap<String, String>,
    edit_sums: fn(String) -> String,
    signer: Option<Key>,
    offered: Option<Vec<Key>>,
    pub(crate) claims: Vec<(String, Value)>,
}

#[derive(Clone)]
enum Executable {
    StandIn,
    Real(PathBuf),
    Absent,
}

/// The files of a release. A test may change or delete them; an origin serves what is on disk.
#[derive(Clone)]
pub struct Assets {
    /// By platform, such as `linux_amd64`.
    pub packages: BTreeMap<String, Package>,
    pub sums: PathBuf,
    pub signature: PathBuf,
}

impl Assets {
    /// Sets the time that an origin states as each file's `Last-Modified`.
    pub fn uploaded_at(self, time: SystemTime) -> Self {
        for path in self.packages.values().map(|package| &package.path).chain([&self.sums, &self.signature]) {
            File::open(path).and_then(|file| file.set_modified(time)).unwrap();
        }
        self
    }

    /// Finds the files of the one signed release in a folder.
    pub(crate) fn read(folder: &Path) -> Self {
        let names = files_below(folder);
        let packages = names.iter().filter_map(|name| {
            let mut parts = name.strip_suffix(".zip")?.rsplit('_');
            let (arch, os) = (parts.next()?, parts.next()?);
            Some((format!("{os}_{arch}"), Package::read(folder.join(name))))
        });
        let sums = names.iter().find(|name| name.ends_with("_SHA256SUMS")).expect("a checksum list");
        Self { packages: packages.collect(), sums: folder.join(sums), signature: folder.join(format!("{sums}.sig")) }
    }
}

/// One platform's zip.
#[derive(Clone)]
pub struct Package {
    pub path: PathBuf,
    pub sha256: String,
    pub size: u64,
}

impl Package {
    fn read(path: PathBuf) -> Self {
        Self { sha256: file_sha256(&path), size: path.metadata().unwrap().len(), path }
    }

    /// The digest that the zip has as a blob.
    pub fn digest(&self) -> String {
        format!("sha256:{}", self.sha256)
    }
}

impl Release {
    /// Tiny stand-in zips, which tofu installs but cannot run, signed by [`Release::publisher`].
    ///
    /// An address without a host is served under every host name; one with a host wins for that host.
    pub fn new(address: &str, version: &str) -> Self {
        Self {
            address: address.to_lowercase(),
            version: version.into(),
            platforms: ["darwin_amd64", "darwin_arm64", "linux_amd64", "linux_arm64"].map(String::from).into(),
            executable: Executable::StandIn,
            entries: Vec::new(),
            padding: 0,
            file_names: BTreeMap::new(),
            edit_sums: |sums| sums,
            signer: Some(PUBLISHER.clone()),
            offered: None,
            claims: Vec::new(),
        }
    }

    /// The key that signs every release which names no other.
    pub fn publisher() -> &'static Key {
        &PUBLISHER
    }

    /// Replaces the default platforms: darwin and linux, each on amd64 and arm64.
    pub fn platforms(mut self, platforms: &[&str]) -> Self {
        self.platforms = platforms.iter().map(ToString::to_string).collect();
        self
    }

    /// Packs a real provider, the same binary for every platform.
    pub fn binary(mut self, path: impl Into<PathBuf>) -> Self {
        self.executable = Executable::Real(path.into());
        self
    }

    /// Leaves out the file that tofu looks for.
    pub fn without_binary(mut self) -> Self {
        self.executable = Executable::Absent;
        self
    }

    /// Adds an entry to every zip, a directory if the name ends in `/`. This is also how to get a rebuilt release.
    pub fn entry(mut self, name: &str, content: impl Into<Vec<u8>>) -> Self {
        self.entries.push((name.into(), content.into()));
        self
    }

    /// Makes every zip larger by this many bytes.
    pub fn padding(mut self, bytes: u64) -> Self {
        self.padding = bytes;
        self
    }

    /// Gives one platform's zip an unusual name.
    pub fn file_name(mut self, platform: &str, name: &str) -> Self {
        self.file_names.insert(platform.into(), name.into());
        self
    }

    /// Rewrites the checksum list before it is signed.
    pub fn edit_sums(mut self, edit: fn(String) -> String) -> Self {
        self.edit_sums = edit;
        self
    }

    /// Signs with this key, which the origin then offers unless [`Release::offer`] says otherwise.
    pub fn signer(mut self, key: &Key) -> Self {
        self.signer = Some(key.clone());
        self
    }

    /// Writes no signature file. For a signed release whose key the origin does not have, use `offer(&[])`.
    pub fn unsigned(mut self) -> Self {
        self.signer = None;
        self
    }

    /// The keys that the origin offers, in order.
    pub fn offer(mut self, keys: &[&Key]) -> Self {
        self.offered = Some(keys.iter().copied().cloned().collect());
        self
    }

    /// Overrides a field of the origin's download reply, such as `shasum`, `filename` or `protocols`.
    pub fn claim(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.claims.push((field.into(), value.into()));
        self
    }

    pub(crate) fn offered_keys(&self) -> &[Key] {
        self.offered.as_deref().unwrap_or(self.signer.as_slice())
    }

    /// Writes the release into a folder, which is created if need be.
    pub fn write(&self, folder: impl AsRef<Path>) -> Assets {
        let folder = folder.as_ref();
        fs::create_dir_all(folder).unwrap();
        let stem = format!("{}_{}", self.program(), self.version);

        let mut packages = BTreeMap::<String, Package>::new();
        let mut sums = String::new();
        for platform in &self.platforms {
            let name = self.file_names.get(platform).cloned().unwrap_or_else(|| format!("{stem}_{platform}.zip"));
            let path = folder.join(&name);
            self.write_zip(&path, platform, packages.values().next()).unwrap();
            let package = Package::read(path);
            writeln!(sums, "{}  {name}", package.sha256).unwrap();
            packages.insert(platform.clone(), package);
        }

        // Real lists have this line too, and tofu turns it into a `zh:` like any other.
        let manifest = format!("{stem}_manifest.json");
        fs::write(folder.join(&manifest), r#"{"version":1,"metadata":{"protocol_versions":["5.0"]}}"#).unwrap();
        writeln!(sums, "{}  {manifest}", file_sha256(folder.join(&manifest))).unwrap();

        let text = (self.edit_sums)(sums);
        let (sums, signature) =
            (folder.join(format!("{stem}_SHA256SUMS")), folder.join(format!("{stem}_SHA256SUMS.sig")));
        fs::write(&sums, &text).unwrap();
        if let Some(signer) = &self.signer {
            fs::write(&signature, signer.sign(text.as_bytes())).unwrap();
        }
        Assets { packages, sums, signature }
    }

    fn program(&self) -> String {
        format!("terraform-provider-{}", self.address.rsplit('/').next().unwrap())
    }

    fn write_zip(&self, path: &Path, platform: &str, sibling: Option<&Package>) -> io::Result<()> {
        let mut zip = ZipWriter::new(BufWriter::new(File::create(path)?));
        let plain = SimpleFileOptions::DEFAULT.compression_method(CompressionMethod::Deflated);
        let executable = plain.unix_permissions(0o755);
        let suffix = if platform.starts_with("windows") { ".exe" } else { "" };
        let program = format!("{}_v{}{suffix}", self.program(), self.version);
        let identity = format!("{} {} for {platform}\n", self.address, self.version);

        match (&self.executable, sibling) {
            (Executable::Absent, _) => {}
            (Executable::StandIn, _) => {
                zip.start_file(program, executable)?;
                zip.write_all(identity.as_bytes())?;
            }
            // Deflating a real provider is slow, so it is done for the first platform only.
            (Executable::Real(_), Some(sibling)) => {
                zip.raw_copy_file_rename(ZipArchive::new(File::open(&sibling.path)?)?.by_index_raw(0)?, program)?;
            }
            (Executable::Real(binary), None) => {
                zip.start_file(program, executable.compression_level(Some(2)))?;
                io::copy(&mut File::open(binary)?, &mut zip)?;
            }
        }
        zip.start_file("BUILD.txt", plain)?;
        zip.write_all(identity.as_bytes())?;

        for (name, content) in &self.entries {
            if name.ends_with('/') {
                zip.add_directory(name, executable)?;
            } else {
                zip.start_file(name, plain)?;
                zip.write_all(content)?;
            }
        }
        if self.padding > 0 {
            let stored = plain.compression_method(CompressionMethod::Stored);
            zip.start_file("padding", stored.large_file(self.padding >= u32::MAX.into()))?;
            write_noise(&mut zip, self.padding)?;
        }
        zip.finish()?.flush()
    }
}

fn write_noise(to: &mut impl Write, mut length: u64) -> io::Result<()> {
    // A prime period, so that a range which lands at the wrong offset still changes the checksum.
    let mut block = vec![0; 65_521];
    StdRng::seed_from_u64(0).fill_bytes(&mut block);
    while length > 0 {
        length -= io::copy(&mut io::Read::take(block.as_slice(), length), to)?;
    }
    Ok(())
}
