//! End-to-end tests: the built binary, real tofu and a real registry, all on loopback.

mod agreement;
mod git_access;
mod git_clones;
mod git_costs;
mod git_faults;
mod git_host;
mod messages;
mod scene;

mod bad_days;
mod doctor;
mod dry_run;
mod durability;
mod every_request;
mod fronted;
mod hosted;
mod key_kinds;
mod layout;
mod leftovers;
mod logins;
mod lost_index;
mod publish;
mod races;
mod read_back;
mod registries;
mod reruns;
mod trust;

mod bundle_damage;
mod bundles;
mod cosign;
mod downloads;
mod module_packages;
mod module_repositories;
mod modules;
mod mounts;
mod overwriting;
mod own_releases;
mod promotion;
mod provider_zips;
mod ranges;
mod serve;
mod serve_for_months;
mod tag_order;
mod unpacked_mirror;

mod check;
mod cli_config;
mod computed_sources;
mod config;
mod generated_roots;
mod list;
mod lock;
mod lock_keeping;
mod lock_trust;
mod network_mirror;
mod oci_sources;
mod one_answer;
mod overview;
mod prune;
mod reports;
mod sets;
mod settings;
mod variables;
mod verify;
mod widget;

mod git_modules;
mod git_upkeep;
mod terragrunt;
mod terragrunt_copies;
mod terragrunt_locks;
mod terragrunt_stacks;
mod untidy_trees;

mod exec;
mod exec_cache;
mod exec_config;
mod exec_git;
mod exec_process;
mod mixed_estate;
mod private_registries;
mod provider_cache;
mod serve_git_config;
mod serve_login;
mod serve_monitoring;
mod tofu_releases;

mod allow;
mod bans;
mod minimum_age;
mod sbom;

mod guides;
mod released;
