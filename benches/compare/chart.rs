//! A bar chart in SVG.

pub fn bars(title: &str, bars: &[(&str, f64)]) -> String {
    let (longest, height) = (
        bars.iter().map(|(_, value)| *value).fold(0.0, f64::max),
        44 + 30 * bars.len(),
    );
    let mut svg = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="620" height="{height}"
            font-family="sans-serif" font-size="14">"#
    );
    svg += &format!(
        r#"<rect width="620" height="{height}" fill="white"/>
           <text x="10" y="22" font-weight="bold">{title}</text>"#
    );
    for (index, (name, value)) in bars.iter().enumerate() {
        let (top, width, colour) = (
            36 + 30 * index,
            value / longest * 400.0,
            if index == 0 { "#1f6feb" } else { "#9aa4af" },
        );
        svg +=
            &format!(r#"<rect x="145" y="{top}" width="{width:.0}" height="22" fill="{colour}"/>"#);
        svg += &format!(
            r#"<text x="10" y="{0}">{name}</text><text x="{1:.0}" y="{0}">{value:.0}</text>"#,
            top + 16,
            width + 151.0
        );
    }
    svg + "</svg>\n"
}
