//! `tofumirror.hcl`: the mirror's settings, kept separate from the files that tofu reads.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;

use url::Url;

use crate::selector::Selector;
use crate::syntax::{Block, Constant, Entry, SourceText, Syntax, Value, Variables};
use crate::{
    Address, Admission, Constraints, DirectPrefix, Hostname, InputError, Latest, ParseError, Place, Platform,
    Platforms, Program, ProviderAddress, StoreLocation, Template,
};

const POLICY_KEYS: &[&str] = &["latest", "platforms", "signing_keys", "require_signatures"];
const TOP_LEVEL_KEYS: &[&str] = &[
    "to",
    "for",
    "modules",
    "modules_to",
    "exclude",
    "direct",
    "hosts",
    "require_platforms",
    "allow",
    "bundle_keys",
    "minimum_age",
    "provider",
    "module",
    "tofu",
];
const TOFU_KEYS: &[&str] = &["versions", "url", "signing_keys", "platforms", "latest", "deny", "minimum_age"];

/// Which module calls are followed and mirrored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Modules {
    None,
    /// A call that cannot be followed is a failure.
    #[default]
    All,
}

/// A key that may sign a provider's releases.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum SigningKey {
    /// A primary key's fingerprint: 40 or 64 upper-case hex digits.
    Fingerprint(String),
    /// A complete ASCII-armored public key, for a provider whose registry has none.
    Armored(String),
}

impl SigningKey {
    /// Reads a key that must be a fingerprint.
    pub fn parse_fingerprint(text: &str) -> Result<String, ParseError> {
        match text.parse() {
            Ok(Self::Fingerprint(digits)) => Ok(digits),
            _ => Err(ParseError::new("expected a key's full fingerprint, which has 40 or 64 hex digits")),
        }
    }
}

impl FromStr for SigningKey {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let text = text.trim();
        if text.starts_with("-----BEGIN PGP PUBLIC KEY BLOCK-----") {
            // A heredoc may be indented, and armor may not.
            return Ok(Self::Armored(text.lines().flat_map(|line| [line.trim(), "\n"]).collect()));
        }
        let compact = text.split_whitespace().collect::<String>().to_ascii_uppercase();
        let digits = compact.strip_prefix("0X").unwrap_or(&compact);
        // The text is not repeated, in case a private key was pasted.
        match digits.bytes().all(|byte| byte.is_ascii_hexdigit()).then_some(digits.len()) {
            Some(40 | 64) => Ok(Self::Fingerprint(digits.to_owned())),
            Some(8 | 16) => Err(ParseError::new(
                "a key ID is too short to be secure; use the full fingerprint, which `gpg --show-keys` prints",
            )),
            _ => Err(ParseError::new(
                "a signing key must be a fingerprint of 40 or 64 hex digits, or an ASCII-armored public key",
            )),
        }
    }
}

/// The settings that apply to one provider.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Policy {
    pub platforms: Option<Platforms>,
    pub latest: Latest,
    pub signing_keys: Vec<SigningKey>,
    pub require_signatures: bool,
}

/// The parts of a policy that the top level or one block sets.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Overlay {
    platforms: Option<Platforms>,
    latest: Option<Latest>,
    signing_keys: Option<Vec<SigningKey>>,
    require_signatures: Option<bool>,
}

impl Overlay {
    fn set(&mut self, entry: &Entry<'_>, other_keys: &[&str]) -> Result<(), InputError> {
        match entry.name.as_ref() {
            "platforms" => self.platforms = Some(read_platforms(entry)?),
            "latest" => self.latest = Some(read_latest(entry)?),
            "signing_keys" => self.signing_keys = Some(read_signing_keys(entry)?),
            "require_signatures" => self.require_signatures = Some(entry.bool()?),
            _ => return Err(entry.unknown(&[other_keys, POLICY_KEYS].concat())),
        }
        Ok(())
    }

    fn over(&self, base: Policy) -> Policy {
        Policy {
            platforms: self.platforms.clone().or(base.platforms),
            latest: self.latest.unwrap_or(base.latest),
            signing_keys: self.signing_keys.clone().unwrap_or(base.signing_keys),
            require_signatures: self.require_signatures.unwrap_or(base.require_signatures),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct ProviderBlock {
    label: String,
    place: Place,
    overlay: Overlay,
    /// Whether it has nothing but `deny`, which is of use even if no set has the provider.
    only_denies: bool,
}

/// A `provider` block for a provider that nothing requires.
pub struct UnusedBlock {
    pub label: String,
    pub place: Place,
    /// A typo in the label of such a block leaves the provider without its pinned key.
    pub pins_keys: bool,
    /// A provider that is used, and whose name differs by one character.
    pub meant: Option<String>,
}

/// Which releases of tofu itself to mirror.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TofuBlock {
    pub versions: Vec<(Constraints, Place)>,
    /// A mirror of the project's downloads.
    pub url: Option<Url>,
    overlay: Overlay,
}

impl TofuBlock {
    /// The fingerprint of the key with which the `OpenTofu` project signs its releases.
    pub const PROJECT_KEY: &str = "E3E6E43D84CB852EADB0051D0C0AF313E5FD9F80";

    fn read(block: &Block<'_>, admission: &mut Admission) -> Result<Self, InputError> {
        let mut tofu = Self::default();
        for entry in block.entries() {
            match entry.name.as_ref() {
                "versions" => {
                    for (text, value) in entry.strings()? {
                        tofu.versions.push((
                            Constraints::parse_for_tofu(&text).map_err(|error| value.error(error))?,
                            value.place(),
                        ));
                    }
                }
                "url" => tofu.url = Some(read_url(entry)?),
                key if Admission::BLOCK_KEYS.contains(&key) => {
                    admission.set_for(&Selector::Exact(Address::Tofu), entry)?;
                }
                key if TOFU_KEYS.contains(&key) => tofu.overlay.set(entry, &[])?,
                _ => return Err(entry.unknown(TOFU_KEYS)),
            }
        }
        // A block that only pins keys or denies versions is for the side that imports.
        let is_for_import = tofu.overlay.signing_keys.is_some() || block.argument("deny").is_some();
        if tofu.versions.is_empty() && (!is_for_import || block.argument("versions").is_some()) {
            return Err(block.header.error("the `tofu` block needs `versions`, such as `versions = [\"~> 1.11.0\"]`"));
        }
        Ok(tofu)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    pub to: Option<StoreLocation>,
    pub modules_to: Option<Template>,
    pub modules: Modules,
    /// The key `for`.
    pub programs: Option<Vec<Program>>,
    /// gitignore's patterns, each with its place for an error.
    pub exclude: Vec<(String, Place)>,
    pub direct: Vec<DirectPrefix>,
    /// Origin registries that consumers get from the mirror even if no root module names them.
    pub hosts: Vec<Hostname>,
    pub require_platforms: bool,
    /// Armored public keys, one of which must have signed every bundle that is read.
    pub bundle_keys: Vec<String>,
    pub tofu: Option<TofuBlock>,
    pub admission: Admission,
    top_level: Overlay,
    /// What wins over every block.
    overrides: Overlay,
    providers: BTreeMap<Selector, ProviderBlock>,
}

impl Settings {
    pub const NAME: &str = "tofumirror.hcl";

    /// `evaluate` gives the value of an expression that is no literal, such as `1 + 2`.
    pub fn parse(
        file: &str,
        bytes: &[u8],
        evaluate: impl Fn(&Value<'_>, Variables) -> Option<Constant>,
    ) -> Result<Self, InputError> {
        let source = SourceText::new(file, bytes, Syntax::Native)?;
        let (mut settings, mut module_blocks) = (Self::default(), BTreeMap::new());
        let mut entries = source.parse()?;
        for entry in &mut entries {
            let variables =
                if matches!(&*entry.name, "to" | "modules_to") { Variables::Kept } else { Variables::Rejected };
            entry.value.fold(&|value| evaluate(value, variables));
        }
        for entry in &entries {
            match entry.name.as_ref() {
                "to" => settings.to = Some(read_template(entry, str::parse)?),
                "modules_to" => settings.modules_to = Some(read_template(entry, Template::parse_modules)?),
                "modules" => settings.modules = read_modules(entry)?,
                "for" => {
                    let programs = Program::named(&entry.string()?);
                    settings.programs =
                        Some(programs.ok_or_else(|| entry.must_be(r#"`"tofu"`, `"terraform"` or `"both"`"#))?);
                }
                "exclude" => {
                    settings.exclude =
                        entry.strings()?.into_iter().map(|(text, value)| (text, value.place())).collect();
                }
                "direct" => settings.direct = read_list(entry)?,
                "bundle_keys" => settings.bundle_keys = read_bundle_keys(entry)?,
                "hosts" => settings.hosts = read_list(entry)?,
                "tofu" if settings.tofu.is_some() => return Err(entry.error("there are two `tofu` blocks; merge them")),
                "tofu" => {
                    let read = |block| TofuBlock::read(block, &mut settings.admission);
                    settings.tofu = entry.blocks(0)?.first().map(read).transpose()?;
                }
                "allow" | "deny" | "minimum_age" => settings.admission.set(entry)?,
                "module" => {
                    entry.blocks(1)?.iter().try_for_each(|block| settings.add_module(block, &mut module_blocks))?;
                }
                "require_platforms" => settings.require_platforms = entry.bool()?,
                "provider" => entry.blocks(1)?.iter().try_for_each(|block| settings.add_provider(block))?,
                _ => settings.top_level.set(entry, TOP_LEVEL_KEYS)?,
            }
        }
        if settings.tofu.is_some() {
            settings.admission.allow_tofu();
        }
        settings.admission.check_direct(&settings.direct)?;
        Ok(settings)
    }

    /// Gives every provider, and tofu itself, these values in place of the file's.
    pub fn override_policies(&mut self, platforms: Option<Platforms>, require_signatures: Option<bool>) {
        self.overrides = Overlay { platforms, require_signatures, ..Overlay::default() };
    }

    fn add_provider(&mut self, block: &Block<'_>) -> Result<(), InputError> {
        let label = block.labels[0];
        let selector = Selector::of_provider(label).map_err(|error| block.header.error(error))?;
        if let Some(first) = self.providers.get(&selector) {
            return Err(block.header.error(format!("`{label}` already has a block at {}; merge the two", first.place)));
        }
        let mut overlay = Overlay::default();
        for entry in block.entries() {
            if Admission::BLOCK_KEYS.contains(&entry.name.as_ref()) {
                self.admission.set_for(&selector, entry)?;
            } else {
                overlay.set(entry, Admission::BLOCK_KEYS)?;
            }
        }
        let only_denies = block.argument("deny").is_some() && block.entries().count() == 1;
        let (label, place) = (label.to_owned(), block.header.place());
        self.providers.insert(selector, ProviderBlock { label, place, overlay, only_denies });
        Ok(())
    }

    /// `seen` has the places of the earlier blocks.
    fn add_module(&mut self, block: &Block<'_>, seen: &mut BTreeMap<Selector, Place>) -> Result<(), InputError> {
        // The line is not quoted, in case the label is a source with a token.
        let invalid = |reason: String| InputError::new(block.header.place(), reason);
        for selector in Selector::of_module(block.labels[0]).map_err(|error| invalid(error.to_string()))? {
            if let Some(first) = seen.insert(selector.clone(), block.header.place()) {
                return Err(invalid(format!("this module already has a block at {first}; merge the two")));
            }
            for entry in block.entries() {
                if !Admission::BLOCK_KEYS.contains(&entry.name.as_ref()) {
                    return Err(entry.unknown(Admission::BLOCK_KEYS));
                }
                self.admission.set_for(&selector, entry)?;
            }
        }
        Ok(())
    }

    /// The top-level settings, overridden key by key by the block without a hostname, then by the block with one.
    pub fn policy(&self, address: &ProviderAddress) -> Policy {
        let blocks = Selector::matching(&address.clone().into()).filter_map(|selector| self.providers.get(&selector));
        let overlays = [&self.top_level].into_iter().chain(blocks.map(|block| &block.overlay)).chain([&self.overrides]);
        overlays.fold(Policy::default(), |policy, overlay| overlay.over(policy))
    }

    /// Whether a block says `require_signatures = false` of this provider in particular.
    pub fn accepts_unsigned(&self, address: &ProviderAddress) -> bool {
        let blocks = Selector::matching(&address.clone().into()).filter_map(|selector| self.providers.get(&selector));
        blocks.filter_map(|block| block.overlay.require_signatures).last() == Some(false)
    }

    /// The origin registries that `hosts` and the labels of `provider` blocks name.
    pub fn named_hosts(&self) -> impl Iterator<Item = &Hostname> {
        let labelled = self
            .providers
            .keys()
            .filter_map(|it| if let Selector::Exact(Address::Provider(address)) = it { Some(address) } else { None });
        self.hosts.iter().chain(labelled.map(ProviderAddress::hostname))
    }

    /// Of the top-level settings, only `platforms` applies to tofu. Its signature is always checked with a pinned key.
    pub fn tofu_policy(&self) -> Policy {
        let signing_keys = vec![SigningKey::Fingerprint(TofuBlock::PROJECT_KEY.to_owned())];
        let base = Policy { platforms: self.top_level.platforms.clone(), signing_keys, ..Policy::default() };
        self.overrides.over(self.tofu.iter().fold(base, |policy, block| block.overlay.over(policy)))
    }

    /// The blocks that match none of the addresses, in the file's order. A mere ban counts only if it seems misspelt.
    pub fn unused_blocks(&self, addresses: &[ProviderAddress]) -> Vec<UnusedBlock> {
        let used: BTreeSet<_> = addresses.iter().flat_map(|it| Selector::matching(&it.clone().into())).collect();
        let describe = |ProviderBlock { label, place, overlay, only_denies }: &ProviderBlock| {
            let names =
                addresses.iter().flat_map(|it| [format!("{}/{}", it.namespace(), it.type_name()), it.to_string()]);
            let meant = names.into_iter().find(|name| is_typo_of(label, name));
            let pins_keys = overlay.signing_keys.is_some();
            (meant.is_some() || !only_denies).then(|| UnusedBlock {
                label: label.clone(),
                place: place.clone(),
                pins_keys,
                meant,
            })
        };
        let unused = self.providers.iter().filter(|(selector, _)| !used.contains(selector));
        let mut unused: Vec<_> = unused.filter_map(|(_, block)| describe(block)).collect();
        unused.sort_by_key(|block| block.place.line);
        unused
    }

    /// The platforms that seem misspelt, each with the usual one that differs from it by one character.
    pub fn misspelt_platforms(&self) -> BTreeSet<(&Platform, String)> {
        let overlays = self.providers.values().map(|block| &block.overlay).chain([&self.top_level, &self.overrides]);
        let lists =
            overlays.filter_map(|it| if let Some(Platforms::Only(list)) = &it.platforms { Some(list) } else { None });
        let usual =
            ["linux", "darwin", "windows"].map(|os| ["amd64", "arm64"].map(|arch| format!("{os}_{arch}"))).concat();
        let meant = |platform: &Platform| usual.iter().find(|name| is_typo_of(&platform.to_string(), name)).cloned();
        lists.flatten().filter_map(|platform| Some((platform, meant(platform)?))).collect()
    }

    /// Whether they keep anything out of a mirror that is otherwise let in.
    pub fn has_policy(&self) -> bool {
        let mut overlays = self.providers.values().map(|block| &block.overlay).chain([&self.top_level]);
        self.admission != Admission::default()
            || !self.bundle_keys.is_empty()
            || overlays.any(|it| it.signing_keys.is_some() || it.require_signatures == Some(true))
    }
}

fn is_typo_of(text: &str, name: &str) -> bool {
    strsim::osa_distance(&text.to_lowercase(), name) == 1
}

/// Reads a string in which each `${variable}` is kept as literal text.
fn read_template<T>(entry: &Entry<'_>, parse: fn(&str) -> Result<T, ParseError>) -> Result<T, InputError> {
    match entry.value.string_with_variables() {
        Some(text) => {
            // Do not quote a line that may contain a password. The cause already quotes the text when that is safe.
            parse(&text).map_err(|error| {
                if text.contains('@') { InputError::new(entry.place(), error) } else { entry.error(error) }
            })
        }
        None => Err(entry.must_be("a quoted string, without functions")),
    }
}

/// An error does not quote the line, in case an item is a URL with a token.
fn read_list<T: FromStr<Err = ParseError>>(entry: &Entry<'_>) -> Result<Vec<T>, InputError> {
    let parse = |(text, value): (String, &Value<'_>)| text.parse().map_err(|it| InputError::new(value.place(), it));
    entry.strings()?.into_iter().map(parse).collect()
}

fn read_url(entry: &Entry<'_>) -> Result<Url, InputError> {
    let is_plain = |url: &Url| url.scheme() == "https" && !url.authority().contains('@') && url.query().is_none();
    let reason = "`url` must be an `https://` URL without a login or a query; put a login in `~/.netrc`";
    Url::parse(&entry.string()?).ok().filter(is_plain).ok_or_else(|| InputError::new(entry.place(), reason))
}

fn read_modules(entry: &Entry<'_>) -> Result<Modules, InputError> {
    match entry.value.constant().and_then(Constant::into_text).as_deref() {
        Some("false") => Ok(Modules::None),
        Some("true" | "all") => Ok(Modules::All),
        _ => Err(entry.must_be("`true` or `false`")),
    }
}

fn read_platforms(entry: &Entry<'_>) -> Result<Platforms, InputError> {
    if entry.value.string().is_some_and(|text| text == "all") {
        return Ok(Platforms::All);
    }
    let names = entry.strings()?;
    for (name, value) in &names {
        Platforms::parse([name.as_str()]).map_err(|error| value.error(error))?;
    }
    Platforms::parse(names.iter().map(|(name, _)| name.as_str())).map_err(|error| entry.error(error))
}

fn read_latest(entry: &Entry<'_>) -> Result<Latest, InputError> {
    let text = entry.value.constant().and_then(Constant::into_text).unwrap_or_default();
    match text.parse() {
        Ok(count @ 1..) => Ok(Latest::Newest(count)),
        _ if text == "all" => Ok(Latest::All),
        _ => Err(entry.must_be("an integer of at least 1, or `\"all\"`")),
    }
}

/// A bundle does not carry its key, so a fingerprint is not enough. An error quotes no line, which may be of a private key.
fn read_bundle_keys(entry: &Entry<'_>) -> Result<Vec<String>, InputError> {
    const EXPECTED: &str =
        "each item of `bundle_keys` must be a whole public key, as `gpg --armor --export KEY` prints it";
    let keys = entry.strings().map_err(InputError::without_source_line)?;
    if keys.is_empty() {
        return Err(
            entry.error("`bundle_keys` is empty, which would reject every bundle; add a key or remove the list")
        );
    }
    let read = |(text, value): &(String, &Value<'_>)| match text.parse() {
        Ok(SigningKey::Armored(armor)) => Ok(armor),
        _ => Err(InputError::new(value.place(), EXPECTED)),
    };
    keys.iter().map(read).collect()
}

fn read_signing_keys(entry: &Entry<'_>) -> Result<Vec<SigningKey>, InputError> {
    let keys = entry.strings()?;
    if keys.is_empty() {
        return Err(
            entry.error("`signing_keys` is empty, which would reject every signature; add a key or remove the list")
        );
    }
    keys.iter().map(|(text, value)| text.parse().map_err(|error| value.error(error))).collect()
}
