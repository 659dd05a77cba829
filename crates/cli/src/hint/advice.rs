//! The words for what a warning advises.

use mirror::{Advice, Warning};
use model::{Address, Program};
use serve::Risk;

use super::coverage::for_gap;

/// The warning's text, and then its advice.
pub(crate) fn warning(Warning { text, advice }: &Warning) -> String {
    advice.as_ref().and_then(words).map_or_else(|| text.clone(), |advice| format!("{text}; {advice}"))
}

fn words(advice: &Advice) -> Option<String> {
    let words = match advice {
        Advice::Gap(gap) => return for_gap(gap),
        Advice::NameSettings => "to use it, run the command in that folder",
        Advice::SetVariable => "if `init` gets another value, pass that with `--var` or `--var-file`",
        Advice::PassVariablesFile => {
            "if `init` gets that file, run `publish` and `check` a second time, with it as `--var-file`"
        }
        Advice::NameTestFolder => "to include it, set `TF_CLI_ARGS_init=-test-directory=FOLDER`",
        Advice::TrustSettings => "if you trust it, pass it with `--settings`",
        Advice::OnlyOwnProgram => "to stop mirroring such copies, set `for` in `tofumirror.hcl`",
        Advice::AddPlatforms => {
            "add the others that you use to `platforms` in `tofumirror.hcl`, and run `tofumirror publish`"
        }
        Advice::MirrorModules => "to include them, remove `modules = false` or `--modules=false`",
        Advice::PublishModule => "publish it to the mirror, without `modules = false`",
        Advice::CheckStoreForModules => "only `check --from` reads modules",
        Advice::CheckStoreForCommit => "only `check --from` can tell whether this `ref` is at a denied commit",
        Advice::Lock(program) => return Some(format!("run `{}` on this root module", lock_command(*program))),
        Advice::Migrate { writer, lock_for } => return Some(for_other_lock(*writer, &lock_command(*lock_for))),
        Advice::RemoveUnused => "to remove it, pass `--remove-unused`",
        Advice::PruneDenied => {
            "a client that reads the store itself is still offered that, until you run `tofumirror prune --denied`"
        }
        Advice::OtherCache => "set `XDG_CACHE_HOME`, or pass `--layout`, to use a folder that can be written to",
        Advice::RestoreRegistry => "until it is back, only what this machine has had from it can be installed",
        Advice::ServeModules => {
            "use `tofumirror exec`, or run `tofumirror serve` and pass `--from https://HOST/providers/`"
        }
        Advice::SignBundle => "to sign it, pass `--sign KEY`",
        Advice::LockProject => "run `tofumirror lock`, and review and commit that file",
        Advice::LockFromTop => "run `tofumirror lock` at the top of the project",
        Advice::ExportRewoundBranch => {
            "if the branch was rewound, export it from its git host again, with `--since` for this destination"
        }
    };
    Some(words.to_owned())
}

pub(crate) fn risk(risk: Risk) -> &'static str {
    match risk {
        Risk::NoTls => "tofu and Terraform need HTTPS; pass `--tls-cert` and `--tls-key`, or put a TLS proxy in front",
        Risk::ShortToken => {
            "a token has fewer than 16 characters, so it could be guessed; `openssl rand -hex 32` makes a good one"
        }
    }
}

/// `program` is given if the command has to name it.
pub(super) fn lock_command(program: Option<Program>) -> String {
    program.map_or_else(|| "tofumirror lock".to_owned(), |program| format!("tofumirror lock --for {program}"))
}

/// The command that upgrades one provider or module.
pub(super) fn upgrade_command(address: Option<&Address>) -> String {
    format!("tofumirror upgrade {}", address.map_or("NAME".to_owned(), Address::location))
}

/// For a lock file that `writer` wrote, in a root module that is read for the other program.
pub(super) fn for_other_lock(writer: Program, lock: &str) -> String {
    match writer {
        Program::Terraform => format!(
            "if you still use Terraform, leave out `--for` and the `for` setting, so that the lock file decides; to switch, \
             run `{lock} --migrate` on this root module, which keeps the versions and replaces the hashes"
        ),
        Program::Tofu => {
            "if you use tofu, remove what names Terraform: `--for`, the `for` setting or `terraform_binary`; \
             otherwise restore Terraform's lock file, or delete this one and lock again"
                .to_owned()
        }
    }
}
