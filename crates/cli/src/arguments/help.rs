//! Help that does not fit a doc comment, mostly examples. A test parses every line that starts with `tofumirror`.
//!
//! clap keeps these line breaks, so lines stay within 80 columns. A command continues after a trailing `\`.

pub(super) const OVERVIEW: &str = r"Getting started:
  # At the top of your repository: write tofumirror.hcl, and fill the mirror
  tofumirror init registry.example.com/mirrors
  tofumirror publish
  tofumirror lock
  tofumirror check

  # In a root module: run OpenTofu, Terraform or Terragrunt with only the mirror
  tofumirror exec tofu init

Projects, sets and stores:
  A project is the folder of the nearest tofumirror.hcl, which names its mirror.
  In any folder of a project, no command needs a set or a store.

  A SET says what to mirror. It is a configuration file such as versions.tf, a
  .terraform.lock.hcl file, or a folder, which is searched for root modules.

  A STORE is a place that contains mirrored providers and modules. You write to
  one with --to and read from one with --from. It takes one of these forms:

    registry.example.com/mirrors   An OCI registry and a repository prefix
    'HOST/${namespace}-${type}'    An OCI registry and a repository template
    ./mirror                       A layout: a folder in OCI image layout format
    providers.tar                  A bundle, written by `export` (read-only)
    ./providers                    A provider filesystem mirror (read-only)
    https://HOST/providers/        A provider network mirror (read-only)

  The origin registry is the one that a source address refers to, such as
  registry.opentofu.org. Packages are downloaded from it unless you pass --from.

Run `tofumirror help COMMAND` for a command's options and examples.";

pub(super) const INIT: &str = r"Examples:
  # Mirror this repository's root modules into a registry
  tofumirror init registry.example.com/mirrors

  # The same where every root module is for Terraform, locked or not
  tofumirror init registry.example.com/mirrors --for terraform";

pub(super) const BUILD: &str = r"Examples:
  # Download the providers that versions.tf requires into .tofumirror
  tofumirror build versions.tf

  # Convert a filesystem mirror into a layout that `serve` can read
  tofumirror build --from ./providers --layout ./mirror";

pub(super) const PUBLISH: &str = r"Examples:
  # In a project: mirror what the root modules in this folder and below need
  tofumirror publish

  # Preview that for stacks/, except one folder
  tofumirror publish stacks/ --exclude /sandbox --dry-run

  # Without a project: choose the platforms and the repository names
  tofumirror publish versions.tf --platform linux_amd64,darwin_arm64 \
    --to 'registry.example.com/mirrors/${namespace}-${type}'

  # Promote from a staging registry to a production registry
  tofumirror publish --from staging.example.com/mirrors \
    --to registry.example.com/mirrors";

pub(super) const EXPORT: &str = r"Examples:
  # Write a bundle of what the root modules in this folder and below need, from their origins
  tofumirror export --output week1.tar

  # Take the same from a mirror instead
  tofumirror export --from registry.example.com/mirrors --output week1.tar

  # Omit the packages that last week's bundle already delivered
  tofumirror export --output week2.tar --since week1.tar

  # Sign the bundle, for a receiving side that has `bundle_keys`
  tofumirror export --output week1.tar --sign mirror@example.com

  # Write a provider filesystem mirror instead of a bundle
  tofumirror export versions.tf --format filesystem-mirror --output providers";

pub(super) const IMPORT: &str = r#"Examples:
  # Check a bundle against the SHA-256 that `export` printed, then publish it
  tofumirror import week1.tar --sha256 "$SHA256" \
      --to registry.example.com/mirrors

  # Catch up on two incremental bundles
  tofumirror import week2.tar week3.tar --to registry.example.com/mirrors

  # Import a split bundle into a layout on disk
  tofumirror import all.tar.001 --to ./mirror"#;

pub(super) const EXEC: &str = r"Examples:
  # In a project: initialise this root module from its mirror
  tofumirror exec tofu init

  # The same with Terraform, from a bundle
  tofumirror exec --from week1.tar terraform -chdir=stacks/network init

  # Plan every Terragrunt unit, and fetch their packages in parallel
  tofumirror exec live/ -- terragrunt run --all --working-dir live plan";

/// For the commands that cannot read a network or filesystem mirror.
pub(super) const STORE_ONLY: &str = "The store that contains the mirror [default: `TOFUMIRROR_TO`, then `to` in the \
    settings file]\n\nSTORE is an OCI registry (`HOST/PREFIX` or a repository template), or the path of a layout or bundle.";

pub(super) const INSTALL: &str = r"Examples:
  # Install the newest mirrored release of OpenTofu
  tofumirror install tofu --from registry.example.com/mirrors --output bin

  # Install one version from a bundle
  tofumirror install tofu 1.11.5 --from week1.tar --output /usr/local/bin";

pub(super) const TRIM: &str = r"Examples:
  # Keep only the most recently used 2 GB of packages
  tofumirror trim --max-size 2GB";

pub(super) const SERVE: &str = r"Examples:
  # Serve a bundle over HTTPS to the machines that have a token
  tofumirror serve week1.tar --listen 0.0.0.0:8443 --tokens tokens.txt \
      --tls-cert server.pem --tls-key server.key

  # Serve a registry to Terraform, behind a local proxy that provides HTTPS
  tofumirror serve registry.example.com/mirrors --listen 127.0.0.1:8080";

pub(super) const CONFIG: &str = r"Examples:
  # Configure OpenTofu to install providers from an OCI registry
  tofumirror config versions.tf --from registry.example.com/mirrors >> ~/.tofurc

  # Print the configuration for Terraform to install from `tofumirror serve`
  tofumirror config --for terraform \
      --from https://mirror.example.com:8443/providers/

  # Print git's settings for the git modules that stacks/ calls
  tofumirror config stacks/ --format git \
      --from https://mirror.example.com:8443/providers/";

/// Unlike the other commands, `config` does not default to the current folder.
pub(super) const CONFIG_SETS: &str = "Configuration files, lock files or folders that name the providers to cover \
    [default: every provider on the public registry, and what the project needs]";

pub(super) const CHECK: &str = r"Examples:
  # In a project: check the root modules in this folder and below
  tofumirror check

  # Check those under stacks/ against another registry
  tofumirror check stacks/ --from registry.example.com/mirrors

  # Check them against the set in mirror/, without using the network
  tofumirror check stacks/ --set mirror/";

pub(super) const LOCK: &str = r"Examples:
  # In a project: write the lock file of each root module here and below
  tofumirror lock

  # In a pull request: lock a new module before the mirror has it
  tofumirror lock --upstream

  # Upgrade one root module to the newest allowed versions in the mirror
  tofumirror lock stacks/network --upgrade

  # In CI, fail if a lock file is out of date
  tofumirror lock --check";

pub(super) const UPGRADE: &str = r"Examples:
  # Upgrade one provider in every root module here and below
  tofumirror upgrade hashicorp/aws

  # Upgrade a registry module and a git branch, and describe that for a reviewer
  tofumirror upgrade acme/vpc/aws github.com/acme/network --summary upgrade.md

  # See what upgrading everything would change
  tofumirror upgrade --dry-run";

pub(super) const OUTDATED: &str = r"Examples:
  # In a project: compare the root modules here and below with the origins
  tofumirror outdated

  # Behind an air gap: compare them with the mirror
  tofumirror outdated --from registry.example.com/mirrors";

pub(super) const COMPARE_WITH: &str = "Compare with this store, as behind an air gap [default: with the origins]";

pub(super) const WHY: &str = r"Examples:
  # Show which root modules need a provider, and through which modules
  tofumirror why hashicorp/aws

  # The same for a git module, in one folder
  tofumirror why github.com/acme/network stacks/";

pub(super) const LIST: &str = r"Examples:
  # List every mirrored version of the providers named in versions.tf
  tofumirror list versions.tf --from registry.example.com/mirrors

  # List everything in a bundle, as JSON
  tofumirror list --from week1.tar --json

  # List everything below a registry's prefix
  tofumirror list --all --from registry.example.com/mirrors";

pub(super) const SBOM: &str = r"Examples:
  # Describe what the root modules under stacks/ install from the mirror
  tofumirror sbom stacks/ --from registry.example.com/mirrors

  # Describe everything in a bundle, for a scanner such as grype or trivy
  tofumirror sbom --from week1.tar > week1.cdx.json";

pub(super) const VERIFY: &str = r"Examples:
  # Check the versions that the set in mirror/ selects
  tofumirror verify mirror/ --from registry.example.com/mirrors

  # Also hash every package, and compare each version with its origin registry
  tofumirror verify mirror/ --deep --upstream \
      --from registry.example.com/mirrors";

pub(super) const PRUNE: &str = r"Examples:
  # In a project: list the versions that none of its root modules needs
  tofumirror prune

  # Delete them, but keep the newest five versions of each provider
  tofumirror prune --keep 5 --yes

  # Delete the denied versions, and name the root modules that use them
  tofumirror prune --denied --yes";

pub(super) const DOCTOR: &str = r"Examples:
  # Test access to the repositories that publishing versions.tf would use
  tofumirror doctor versions.tf --to registry.example.com/mirrors";

pub(super) const RELEASE: &str = r"Examples:
  # Publish the provider release in dist/
  tofumirror release provider tf.example.com/acme/widget dist/ \
      --to registry.example.com/mirrors

  # Publish the folder modules/network as version 1.2.0 of a module
  tofumirror release module acme/network/aws 1.2.0 modules/network \
      --to registry.example.com/mirrors";

pub(super) const RELEASE_PROVIDER: &str = r"Examples:
  # Check the signature of the release in dist/, then publish it
  tofumirror release provider tf.example.com/acme/widget dist/ \
      --signing-key acme.asc --to registry.example.com/mirrors";

pub(super) const RELEASE_MODULE: &str = r"Examples:
  # Publish the folder modules/network as version 1.2.0
  tofumirror release module acme/network/aws 1.2.0 modules/network \
      --to registry.example.com/mirrors";

pub(super) const COMPLETIONS: &str = r"Examples:
  # Install completions for fish
  tofumirror completions fish > ~/.config/fish/completions/tofumirror.fish

  # Write a script to source from ~/.bashrc
  tofumirror completions bash > ~/.tofumirror.bash";

pub(super) const SHIM: &str = r"Examples:
  # Once for each machine; then `tofu init` needs no prefix
  tofumirror shim install

  # In an image, with a folder that comes first on PATH
  tofumirror shim install /opt/shims --name tofu1.12.6";

pub(super) const SHIM_UNINSTALL: &str = r"Examples:
  # Go back to the programs themselves
  tofumirror shim uninstall";
