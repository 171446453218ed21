//! Every layout that has a name: idgen's own, other systems', and those of the configuration.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::SignedDuration;

use super::{Invalid, Layout, LayoutSpec, require};
use crate::clock::UnixMs;

/// A layout that is built in.
struct Preset {
    name: &'static str,
    fields: &'static str,
    tick_ms: i64,
    epoch: UnixMs,
    /// Whether it is another system's, and so is only decoded unless it is given workers.
    foreign: bool,
}

const YEAR_2025: i64 = 1_735_689_600_000;

const fn own(name: &'static str, fields: &'static str, tick_ms: i64) -> Preset {
    Preset {
        name,
        fields,
        tick_ms,
        epoch: UnixMs(YEAR_2025),
        foreign: false,
    }
}

const fn foreign(name: &'static str, fields: &'static str, tick_ms: i64, epoch: i64) -> Preset {
    Preset {
        name,
        fields,
        tick_ms,
        epoch: UnixMs(epoch),
        foreign: true,
    }
}

const PRESETS: [Preset; 9] = [
    own("standard", "time:41 worker:10 sequence:12", 1),
    own("js", "time:32 worker:5 sequence:16", 1000),
    foreign(
        "twitter",
        "time:41 datacenter:5 worker:5 sequence:12",
        1,
        1_288_834_974_657,
    ),
    foreign(
        "leaf",
        "time:41 worker:10 sequence:12",
        1,
        1_288_834_974_657,
    ),
    foreign(
        "discord",
        "time:42 worker:5 process:5 sequence:12",
        1,
        1_420_070_400_000,
    ),
    foreign(
        "instagram",
        "time:41 shard:13 sequence:10",
        1,
        1_314_220_021_721,
    ),
    foreign("mastodon", "time:48 sequence:16", 1, 0),
    foreign(
        "sonyflake",
        "time:39 sequence:8 worker:16",
        10,
        1_409_529_600_000,
    ),
    foreign("sonyflake2", "time:39 sequence:8 worker:16", 10, YEAR_2025),
];

impl Preset {
    fn find(name: &str) -> Option<&'static Self> {
        PRESETS
            .iter()
            .find(|preset| preset.name.eq_ignore_ascii_case(name))
    }

    fn layout(&self, name: &str, spec: &LayoutSpec) -> Result<Layout, Invalid> {
        let filled = LayoutSpec {
            fields: Some(self.fields.split(' ').map(Into::into).collect()),
            tick: Some(SignedDuration::from_millis(self.tick_ms)),
            epoch: Some(self.epoch),
            ..spec.clone()
        };
        Layout::new(name, &filled)
    }
}

/// The layouts that a node knows. Names are compared in any letter case, and kept in lower case.
#[derive(Clone, Debug)]
pub struct Catalog {
    layouts: Vec<Arc<Layout>>,
    default: Arc<Layout>,
}

impl Catalog {
    pub fn new(configured: &BTreeMap<String, LayoutSpec>, default: &str) -> Result<Self, Invalid> {
        let mut layouts = Vec::new();
        for preset in &PRESETS {
            let layout = preset.layout(preset.name, &LayoutSpec::default())?;
            layouts.push(Arc::new(if preset.foreign {
                layout.decode_only()
            } else {
                layout
            }));
        }
        for (name, spec) in configured {
            let twins = configured
                .keys()
                .filter(|other| other.eq_ignore_ascii_case(name))
                .count();
            require!(
                twins == 1,
                "layout '{name}' is configured twice, in different letter case"
            );
            let layout = configure(&name.to_lowercase(), spec)
                .map_err(|why| Invalid(format!("layout '{name}': {why}")))?;
            match layouts
                .iter_mut()
                .find(|known| known.name() == layout.name())
            {
                Some(known) => *known = layout.into(),
                None => layouts.push(layout.into()),
            }
        }
        let mut catalog = Self {
            default: layouts[0].clone(),
            layouts,
        };
        catalog.default = catalog.find(default.as_bytes())?.clone();
        require!(
            catalog.default.workers().is_some(),
            "default_layout '{default}' can only be decoded"
        );
        Ok(catalog)
    }

    pub fn layouts(&self) -> &[Arc<Layout>] {
        &self.layouts
    }

    pub fn default_layout(&self) -> &Arc<Layout> {
        &self.default
    }

    pub fn is_default(&self, layout: &Layout) -> bool {
        layout.name() == self.default.name()
    }

    pub fn find(&self, name: &[u8]) -> Result<&Arc<Layout>, Invalid> {
        self.layouts
            .iter()
            .find(|layout| layout.name().as_bytes().eq_ignore_ascii_case(name))
            .ok_or_else(|| {
                let known: Vec<_> = self.layouts.iter().map(|layout| layout.name()).collect();
                let name = String::from_utf8_lossy(name);
                Invalid(format!(
                    "unknown layout '{name:.64}'; the layouts are {}",
                    known.join(", ")
                ))
            })
    }
}

impl Default for Catalog {
    fn default() -> Self {
        Self::new(&BTreeMap::new(), PRESETS[0].name).expect("the presets are valid")
    }
}

fn configure(name: &str, spec: &LayoutSpec) -> Result<Layout, Invalid> {
    let layout = from_spec(name, spec)?;
    if let Some(preset) = Preset::find(name) {
        let built_in = preset.layout(name, &LayoutSpec::default())?;
        // Another system's name without a preset would issue under all of that system's workers.
        let keeps_workers_apart = !preset.foreign || spec.workers.is_some();
        require!(
            layout.shape() == built_in.shape() && keeps_workers_apart,
            "that name is built in; choose another, or set preset = \"{name}\""
        );
    }
    Ok(layout)
}

fn from_spec(name: &str, spec: &LayoutSpec) -> Result<Layout, Invalid> {
    let Some(wanted) = &spec.preset else {
        return Layout::new(name, spec);
    };
    let preset = Preset::find(wanted).ok_or_else(|| {
        Invalid(format!(
            "unknown preset '{wanted}'; the presets are {}",
            PRESETS.map(|preset| preset.name).join(", ")
        ))
    })?;
    require!(
        spec.fields.is_none() && spec.tick.is_none() && spec.epoch.is_none(),
        "a preset sets the fields, tick and epoch; leave those out"
    );
    require!(
        !preset.foreign || spec.workers.is_some(),
        "preset '{wanted}' needs workers: a range that the other system does not use, such as \
         \"512-1023\""
    );
    preset.layout(name, spec)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn catalog(text: &str, default: &str) -> Result<Catalog, Invalid> {
        Catalog::new(&toml::from_str(text).unwrap(), default)
    }

    #[test]
    fn a_preset_continues_another_systems_format() {
        let catalog = catalog("[Orders]\npreset = 'Leaf'\nworkers = '512-1023'", "ORDERS").unwrap();
        let leaf = catalog.find(b"leaf").unwrap();
        assert_eq!(catalog.default_layout().shape(), leaf.shape());
        assert_eq!(
            (catalog.default_layout().workers(), leaf.workers()),
            (Some(512..=1023), None)
        );
    }

    #[test]
    fn a_configuration_that_could_collide_is_refused() {
        let cases = [
            ("[orders]\npreset = 'leaf'", "standard", "needs workers"),
            ("[js]\npreset = 'standard'", "standard", "built in"),
            (
                "[a]\npreset = 'js'\ntick = '1ms'",
                "standard",
                "leave those out",
            ),
            (
                "[a]\npreset = 'js'\n[A]\npreset = 'js'",
                "standard",
                "twice",
            ),
            ("", "twitter", "only be decoded"),
            ("", "nowhere", "unknown layout"),
        ];
        for (text, default, reason) in cases {
            assert!(
                catalog(text, default).unwrap_err().0.contains(reason),
                "{text}"
            );
        }
    }
}
