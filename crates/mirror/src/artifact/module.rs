//! One version of a module as a store holds it: a manifest with one zip.

use model::{Address, ModuleAddress, Version};
use oci::{Descriptor, Digest, Manifest, Source};

use super::{COMMIT, MODULE, SUBDIR, ZIP, check_identity, identity, only_zip};
use crate::{Error, Item, Package};

#[derive(Clone)]
pub(crate) struct ModulePackage {
    pub(crate) manifest: Manifest,
    pub(crate) zip: Descriptor,
    /// Whether the store has its blobs.
    pub(crate) whole: bool,
}

impl ModulePackage {
    pub(crate) fn assemble(
        address: &ModuleAddress,
        version: &Version,
        (digest, size): (Digest, u64),
        subdir: Option<String>,
        commit: Option<String>,
    ) -> Result<Self, Error> {
        let zip = Descriptor::new(ZIP, digest, size);
        let mut annotations = identity(&address.clone().into(), version);
        annotations.extend(subdir.map(|subdir| (SUBDIR.to_owned(), subdir)));
        annotations.extend(commit.map(|commit| (COMMIT.to_owned(), commit)));
        let manifest = Manifest::artifact(MODULE, zip.clone(), annotations)?;
        Ok(Self { manifest, zip, whole: true })
    }

    pub(crate) async fn read(
        source: &dyn Source,
        address: &ModuleAddress,
        version: &Version,
    ) -> Result<Option<Self>, Error> {
        let Some(manifest) = source.tagged(&version.tag()).await? else { return Ok(None) };
        let reference = format!("{}:{}", source.name(), version.tag());
        check_identity(&manifest, &reference, &Address::from(address.clone()), Some(version))?;
        let zip = only_zip(&manifest, MODULE).map_err(|reason| Error::Conflict(format!("`{reference}` {reason}")))?;
        let mut whole = true;
        for blob in manifest.document().blobs() {
            whole &= source.has_blob(blob).await?;
        }
        Ok(Some(Self { manifest, zip, whole }))
    }

    /// The folder of the package that is the module, if that is not its root.
    pub(crate) fn subdir(&self) -> Option<&str> {
        self.manifest.document().annotations.get(SUBDIR).map(String::as_str)
    }

    /// The git commit that the origin named, by which a later run sees a change without fetching.
    pub(crate) fn commit(&self) -> Option<&str> {
        self.manifest.document().annotations.get(COMMIT).map(String::as_str)
    }

    pub(crate) fn same_content(&self, other: &Self) -> bool {
        self.zip.digest == other.zip.digest && self.subdir() == other.subdir()
    }

    /// Fills in where the version is. Only a registry's has a source that tofu can use.
    pub(crate) fn describe(&self, item: &mut Item, repository: &str, version: &Version, in_registry: bool) {
        let package = Package { platform: None, digest: Some(self.zip.digest), size: Some(self.zip.size) };
        item.packages = self.whole.then_some(package).into_iter().collect();
        item.reference = Some(format!("{repository}:{}", version.tag()));
        item.digest = Some(self.manifest.digest());
        let subdir = self.subdir().map(|subdir| format!("//{subdir}")).unwrap_or_default();
        item.source = in_registry.then(|| format!("oci://{repository}{subdir}?tag={}", version.tag()));
    }
}
