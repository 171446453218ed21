//! How a cluster is configured.

use idgen::model::{Catalog, Glob, Options};
use idgen::node;
use idgen::segment::Rule;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Backend {
    /// As SQLite: it coordinates, and has no server that could change.
    #[default]
    File,
    Database,
    DatabaseAndEtcd,
}

#[derive(Clone, Default)]
pub struct Setup {
    pub seed: u64,
    pub backend: Backend,
    pub has_cluster_port: bool,
    pub node: node::Settings,
    /// What [`Self::tag`] declared, for the checker.
    pub tags: Vec<(String, Options)>,
}

impl Setup {
    pub fn on(backend: Backend) -> Self {
        Self {
            backend,
            ..Self::default()
        }
    }

    /// Gives a tag these options when a request creates it.
    pub fn tag(mut self, name: &str, options: Options) -> Self {
        self.node.segments.rules.push(Rule {
            pattern: Glob::new(name.as_bytes()),
            start: Some(options.start),
            step: Some(options.step),
            max: Some(options.max),
            strict: Some(options.strict),
            auto_create: Some(true),
            max_jump: None,
        });
        self.tags.push((name.into(), options));
        self
    }

    pub fn step(self, name: &str, step: u32) -> Self {
        self.tag(
            name,
            Options {
                step,
                ..Options::default()
            },
        )
    }

    /// Takes the layouts as the configuration file has them, without the `layouts.` in their names.
    pub fn layouts(mut self, default: &str, toml: &str) -> Self {
        self.node.snowflakes.catalog =
            Catalog::new(&toml::from_str(toml).unwrap(), default).unwrap();
        self
    }
}
