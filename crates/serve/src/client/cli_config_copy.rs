//! A CLI configuration that keeps the user's own settings, and installs from a mirror.
//!
//! tofu reads no other file once `TF_CLI_CONFIG_FILE` names one, so all of the user's files are merged into it.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;

use serde_json::{Map, Value as Json};

use model::syntax::{Block, Constant, Entry, Kind, SourceText, Syntax, Value};
use model::{Hostname, InputError, quote};

/// The arguments of a block.
type Arguments = Map<String, Json>;

/// It contains the user's tokens, so it has no `Debug`.
#[derive(Clone, Default)]
pub(crate) struct CliConfigCopy {
    arguments: Arguments,
    /// By type and label.
    blocks: BTreeMap<(String, Option<String>), Arguments>,
    /// The services of each `host` block.
    pub(crate) hosts: BTreeMap<Hostname, Arguments>,
    /// The blocks inside `provider_installation`, in order. `None` if there is no such block.
    pub(crate) methods: Option<Vec<(&'static str, Arguments)>>,
    /// The provider patterns that the user keeps away from the network, as a ban or in favour of a local copy.
    pub(crate) excluded: Vec<String>,
}

impl CliConfigCopy {
    /// Adds the next file that tofu would load. Of its installation methods, only those that need no network are kept.
    pub(crate) fn add(&mut self, file: &Path, bytes: &[u8]) -> Result<(), InputError> {
        let source = SourceText::new(&file.display().to_string(), bytes, Syntax::CliConfig)?;
        for entry in &source.parse()? {
            match entry.name.as_ref() {
                "host" => {
                    for block in entry.blocks(1)? {
                        let services = block.blocks("services", 0)?.iter().flat_map(arguments).collect();
                        self.hosts.extend(Hostname::from_ascii(block.labels[0]).ok().map(|host| (host, services)));
                    }
                }
                "provider_installation" => {
                    let (blocks, methods) = (entry.blocks(0)?, self.methods.get_or_insert_default());
                    for kind in ["dev_overrides", "filesystem_mirror"] {
                        for block in &blocks {
                            methods.extend(block.blocks(kind, 0)?.iter().map(|method| (kind, arguments(method))));
                        }
                    }
                    for block in &blocks {
                        self.excluded.extend(excluded(block)?);
                    }
                }
                "credentials" | "credentials_helper" | "oci_credentials" => self.add_blocks(file, entry, 1)?,
                "oci_default_credentials" | "registry_protocols" => self.add_blocks(file, entry, 0)?,
                // For an argument, the first file wins.
                name => drop(self.arguments.entry(name).or_insert_with(|| json(&entry.value))),
            }
        }
        Ok(())
    }

    fn add_blocks<'a>(&mut self, file: &Path, entry: &'a Entry<'a>, label_count: usize) -> Result<(), InputError> {
        for block in entry.blocks(label_count)? {
            let mut arguments = arguments(&block);
            // These are relative to the file that names them, and the copy is in another folder.
            for path in
                arguments.get_mut("docker_style_config_files").and_then(Json::as_array_mut).into_iter().flatten()
            {
                let folder = file.parent().unwrap_or(file);
                *path = folder.join(path.as_str().unwrap_or_default()).to_string_lossy().into();
            }
            self.blocks.insert((entry.name.to_string(), block.labels.first().map(|it| (*it).to_owned())), arguments);
        }
        Ok(())
    }

    pub(crate) fn has_plugin_cache(&self) -> bool {
        self.arguments.get("plugin_cache_dir").is_some_and(|folder| folder != "")
    }

    pub(crate) fn set_token(&mut self, host: &str, token: &str) {
        let arguments = Arguments::from_iter([("token".to_owned(), token.into())]);
        self.blocks.insert(("credentials".to_owned(), Some(host.to_owned())), arguments);
    }

    /// The file's content, in HCL 1.
    pub(crate) fn text(&self) -> String {
        let mut text = body(&self.arguments);
        for ((kind, label), arguments) in &self.blocks {
            let label = label.as_deref().map(quote).unwrap_or_default();
            write!(text, "{kind} {label} {{\n{}}}\n", body(arguments)).ok();
        }
        for (host, services) in &self.hosts {
            write!(text, "host {} {{\nservices = {{\n{}}}\n}}\n", quote(&host.to_string()), body(services)).ok();
        }
        if let Some(methods) = &self.methods {
            let methods = methods.iter().map(|(kind, arguments)| format!("{kind} {{\n{}}}\n", body(arguments)));
            write!(text, "provider_installation {{\n{}}}\n", methods.collect::<String>()).ok();
        }
        text
    }
}

/// What `direct` excludes, unless that is a whole registry, or only makes way for a mirror that is being replaced.
fn excluded(installation: &Block<'_>) -> Result<Vec<String>, InputError> {
    let patterns = |kind, key, default: &[&str]| {
        let of_method = |method: &Block<'_>| match method.argument(key) {
            Some(entry) => Ok(entry.strings()?.into_iter().map(|(text, _)| text.to_lowercase()).collect()),
            None => Ok(default.iter().map(|pattern| (*pattern).to_owned()).collect()),
        };
        installation
            .blocks(kind, 0)?
            .iter()
            .map(of_method)
            .collect::<Result<Vec<Vec<_>>, InputError>>()
            .map(|it| it.concat())
    };
    let mirrored =
        [patterns("network_mirror", "include", &["*"])?, patterns("oci_mirror", "include", &["*"])?].concat();
    let is_kept = |pattern: &String| !pattern.ends_with("*/*") && !mirrored.iter().any(|other| overlap(pattern, other));
    Ok(patterns("direct", "exclude", &[])?.into_iter().filter(is_kept).collect())
}

/// Whether two addresses or patterns can stand for one provider. Where a hostname is left out, any will do.
pub(super) fn overlap(a: &str, b: &str) -> bool {
    a.rsplit('/').zip(b.rsplit('/')).all(|(a, b)| a.eq_ignore_ascii_case(b) || a == "*" || b == "*")
}

fn arguments(block: &Block<'_>) -> Arguments {
    block.entries().map(|entry| (entry.name.to_string(), json(&entry.value))).collect()
}

fn json(value: &Value<'_>) -> Json {
    match &value.kind {
        Kind::Constant(Constant::Bool(value)) => (*value).into(),
        Kind::Constant(Constant::String(text)) => text.as_str().into(),
        // HCL 1 converts a string such as `0x10` where it needs a number.
        Kind::Constant(Constant::Number(text)) => text.parse().map_or_else(|_| text.as_str().into(), Json::Number),
        Kind::List(values) => values.iter().map(json).collect(),
        Kind::Object(entries) => entries.iter().map(|entry| (entry.name.to_string(), json(&entry.value))).collect(),
        Kind::Constant(Constant::Null) | Kind::Expression(_) | Kind::Block { .. } => Json::Null,
    }
}

fn body(arguments: &Arguments) -> String {
    arguments.iter().filter_map(|(name, value)| Some(format!("{} = {}\n", quote(name), hcl(value)?))).collect()
}

/// HCL 1 has no `null`.
fn hcl(value: &Json) -> Option<String> {
    Some(match value {
        Json::Null => return None,
        Json::Bool(_) | Json::Number(_) => value.to_string(),
        Json::String(text) => quote(text),
        Json::Array(values) => format!("[{}]", values.iter().filter_map(hcl).collect::<Vec<_>>().join(", ")),
        Json::Object(arguments) => format!("{{\n{}}}", body(arguments)),
    })
}

#[cfg(test)]
mod tests {
    use model::CliConfig;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_copy_of_a_cli_configuration_has_the_same_logins_and_hosts(
            secret in r#"([a"\\}\né#]|\$\{|\$\{a\}|%\{){0,16}"#,
            host in "[a-bü]{1,3}\\.example(:1)?",
            as_json: bool,
        ) {
            let text = if as_json {
                serde_json::json!({
                    "credentials": { &host: { "token": secret } },
                    "credentials_helper": { "x": { "args": [secret] } },
                    "host": { &host: { "services": { "a.v1": secret } } },
                }).to_string()
            } else {
                let (secret, host) = (quote(&secret), quote(&host));
                format!("credentials {host} {{ token = {secret} }}\noci_credentials {host} {{ username = {secret}, password = {secret} }}")
            };
            let mut copy = CliConfigCopy::default();
            copy.add("file".as_ref(), text.as_bytes()).unwrap();
            prop_assert!(CliConfig::parse("copy", copy.text().as_bytes()).unwrap() == CliConfig::parse("file", text.as_bytes()).unwrap());
        }
    }
}
