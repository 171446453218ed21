//! A bar chart of the rates that have a goal against Redis and Valkey.
//!
//! It has its own background, since an image cannot know the colour of the page that it is on.

use crate::figure::Figure;
use crate::results::Verdict;
use crate::scenario::Goal;

const WIDTH: usize = 900;
const TOP: usize = 64;
const ROW: usize = 36;
const BARS_LEFT: f64 = 370.0;
const BARS_WIDTH: f64 = 400.0;

const STYLE: &str = "\
text{font:13px system-ui,sans-serif;fill:#1f2328} .title{font-size:15px;font-weight:600}
.small{font-size:11px} .page{fill:#fff;stroke:#d1d9e0} .ours{fill:#1f6feb} .peer{fill:#8c959f}
@media (prefers-color-scheme:dark){text{fill:#e6edf3} .page{fill:#0d1117;stroke:#3d444d} .ours{fill:#4493f8}}";

/// `None` if there is nothing to draw.
pub fn draw(verdicts: &[Verdict]) -> Option<String> {
    let bars: Vec<_> = verdicts.iter().filter_map(Bar::of).collect();
    let scale = BARS_WIDTH / bars.iter().map(|bar| bar.ratio).reduce(f64::max)?.max(1.0);
    let height = TOP + ROW * bars.len() + 8;
    let rows: String = bars
        .iter()
        .enumerate()
        .map(|(at, bar)| bar.draw(TOP + ROW * at, scale))
        .collect();
    Some(format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" role="img">
<title>IDs a second: idgen against the faster of Redis and Valkey</title>
<style>{STYLE}</style>
<rect class="page" x=".5" y=".5" width="{}" height="{}" rx="6"/>
<text class="title" x="16" y="28">IDs a second on one core, as a multiple of the faster of Redis and Valkey</text>
<text class="small" x="16" y="46">Connections x pipeline depth is 50 x 128 unless named. idgen is durable; the peers are not, unless named.</text>
{rows}</svg>
"#,
        WIDTH - 1,
        height - 1
    ))
}

struct Bar<'a> {
    title: &'a str,
    rate: f64,
    ratio: f64,
    peer: &'a (String, f64),
}

impl<'a> Bar<'a> {
    fn of(verdict: &'a Verdict) -> Option<Self> {
        let is_peer = |label: &str| label.starts_with("Redis") || label.starts_with("Valkey");
        let peer = verdict.others.first().filter(|(label, _)| is_peer(label))?;
        let bar = Self {
            title: &verdict.title,
            rate: verdict.value,
            ratio: verdict.ratio?,
            peer,
        };
        matches!(verdict.goal, Goal::Times(_)).then_some(bar)
    }

    fn draw(&self, top: usize, scale: f64) -> String {
        let Self {
            title,
            ratio,
            peer: (peer, peer_rate),
            ..
        } = self;
        let (ours, theirs) = (Figure::Rate.show(self.rate), Figure::Rate.show(*peer_rate));
        let width = ratio * scale;
        format!(
            r#"<g transform="translate({BARS_LEFT} {top})">
<text x="-10" y="17" text-anchor="end">{title}</text>
<rect class="ours" width="{width:.1}" height="15"/><text x="{:.1}" y="12">{ratio:.1}x, {ours}</text>
<rect class="peer" y="17" width="{scale:.1}" height="9"/><text class="small" x="{:.1}" y="26">{peer} {theirs}</text>
</g>
"#,
            width + 6.0,
            scale + 6.0
        )
    }
}
