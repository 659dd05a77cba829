use super::Action::{Copy, CreateTag, Download, Repair, UpdateTag};
use super::*;

/// Each letter stands for one platform.
fn set(letters: &str) -> Set {
    letters.chars().map(|letter| Platform::new("linux", &letter.to_string()).unwrap()).collect()
}

#[derive(Clone, Debug, Default)]
struct Case {
    /// `None` for all platforms.
    wanted: Option<Set>,
    complete: Set,
    incomplete: Set,
    offered: Set,
    built: Set,
    location: Option<StoredIn>,
    require_platforms: bool,
}

fn case(wanted: &str, complete: &str, incomplete: &str, offered: &str) -> Case {
    let wanted = (wanted != "*").then(|| set(wanted));
    Case { wanted, complete: set(complete), incomplete: set(incomplete), offered: set(offered), ..Case::default() }
}

impl Case {
    fn plan(&self) -> Result<Plan, Error> {
        Plan::new(&Situation {
            wanted: &self.wanted.clone().map_or(Platforms::All, Platforms::Only),
            require_platforms: self.require_platforms,
            tag_exists: !self.complete.is_empty() || !self.incomplete.is_empty(),
            complete: self.complete.clone(),
            incomplete: self.incomplete.clone(),
            offered: self.offered.clone(),
            location: self.location,
            available: &self.offered,
            built: self.built.clone(),
        })
    }

    fn error(&self) -> Missing {
        let Err(Error::Missing(missing)) = self.plan() else { panic!("{self:?} has a plan") };
        *missing
    }
}

#[test]
fn only_what_is_missing_is_downloaded_and_copied() {
    for (case, actions, status) in [
        (case("ab", "", "", "abc"), vec![Download(set("ab")), Copy(set("ab")), CreateTag], Status::Added),
        (case("ab", "ac", "", "abc"), vec![Download(set("b")), Copy(set("b")), UpdateTag], Status::Updated),
        (case("*", "a", "", "bc"), vec![Download(set("bc")), Copy(set("bc")), UpdateTag], Status::Updated),
        (case("ab", "ab", "", "abc"), vec![], Status::Unchanged),
        (case("*", "ab", "", "a"), vec![], Status::Unchanged),
    ] {
        let plan = case.plan().unwrap();
        assert_eq!((&plan.actions, plan.status(), plan.warnings.len()), (&actions, status, 0), "{case:?}");
    }
}

#[test]
fn what_is_already_stored_is_not_downloaded() {
    for location in [StoredIn::Source, StoredIn::Cache, StoredIn::Staging] {
        let case = Case { location: Some(location), ..case("ab", "", "", "abc") };
        assert_eq!(case.plan().unwrap().actions, [Copy(set("ab")), CreateTag]);
    }
}

#[test]
fn an_incomplete_package_is_repaired_even_if_it_is_not_wanted() {
    let plan = case("ab", "a", "c", "abc").plan().unwrap();
    assert_eq!(plan.actions, [Download(set("bc")), Copy(set("b")), Repair(set("c")), UpdateTag]);
    assert!(matches!(case("a", "a", "c", "a").error(), Missing::Unrepairable(platforms) if platforms == set("c")));
}

#[test]
fn a_platform_that_was_not_built_is_a_warning_unless_it_is_required_or_the_only_one() {
    let partial = case("ab", "", "", "a");
    assert_eq!(partial.plan().unwrap().warnings, ["there is no package for linux_b, only for linux_a"]);
    for case in [Case { require_platforms: true, ..partial }, case("b", "a", "", "a"), case("*", "", "", "")] {
        assert!(matches!(case.error(), Missing::PlatformsAtSource { .. }), "{case:?}");
    }
}

#[test]
fn a_built_platform_that_a_source_store_is_missing_is_an_error() {
    let promotion = Case { location: Some(StoredIn::Source), built: set("ab"), ..case("abc", "", "", "a") };
    assert!(matches!(promotion.error(), Missing::PlatformsInSourceStore { wanted, .. } if wanted == set("b")));
}

#[test]
fn every_plan_tags_last_and_leaves_nothing_for_a_second_run() {
    let subsets = ["", "a", "b", "c", "ab", "ac", "bc", "abc"];
    let published = subsets.iter().flat_map(|complete| subsets.map(|incomplete| (complete, incomplete)));
    let mut executed = 0;
    for (complete, incomplete) in published.filter(|(one, other)| set(one).is_disjoint(&set(other))) {
        for (wanted, offered) in
            subsets.iter().chain(&["*"]).flat_map(|wanted| subsets.map(|offered| (wanted, offered)))
        {
            let first = case(wanted, complete, incomplete, offered);
            let Some(plan) = first.plan().ok().filter(|plan| !plan.actions.is_empty()) else { continue };
            let copied = plan.platforms();
            assert_eq!(plan.actions[0], Download(copied.clone()), "{first:?}");
            assert!(matches!(plan.actions.last(), Some(CreateTag | UpdateTag)), "{first:?}");
            assert!(copied.is_subset(&first.offered) && copied.is_disjoint(&first.complete), "{first:?}");
            assert!(copied.is_superset(&first.incomplete), "{first:?}");
            let second = Case { complete: &first.complete | &copied, incomplete: Set::new(), ..first };
            assert_eq!(second.plan().unwrap().actions, [], "{second:?}");
            executed += 1;
        }
    }
    assert!(executed > 100);
}
