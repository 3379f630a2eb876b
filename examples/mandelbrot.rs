//! Renders the Mandelbrot set with a compiled parallel loop, prints the speed-up over one thread, and writes a PNG:
//! to the path given, or to `mandelbrot.png`.

use std::error::Error;
use std::fs::File;
use std::time::Instant;

use rvjit::Function;
use rvjit::prelude::*;

const WIDTH: u32 = 960;
const HEIGHT: u32 = 640;
const MAX_STEPS: u32 = 200;

/// Takes the pixels, three bytes each, and the number of threads.
type Render = fn(*mut u8, usize);

fn compile(engine: &Engine) -> rvjit::Result<Function<Render>> {
    let f = engine.function::<Render>("render");
    let [pixels, threads] = f.params();
    let palette = f.data("palette", Data::new(Vec::from_iter((0..=MAX_STEPS).flat_map(colour))).read_only());
    let (pixel, scale) = (CType::array(I8, 3), 3.0 / f64::from(WIDTH));

    // Points inside the set cost far more than the others, so threads take pixels as they become free.
    let each = f.parallel_over([Range::new(0, HEIGHT), Range::new(0, WIDTH)]).schedule(Dynamic(256)).threads(threads);
    each.run(|f, [row, column]| {
        let coordinate = |index, origin: f64| f.fma(f.convert(F64, index), scale, origin);
        let steps = steps_to_escape(f, coordinate(column, -2.2), coordinate(row, -1.0));
        let target = f.element(&pixel, pixels, f.add(f.mul(row, WIDTH), column));
        f.copy_memory(target, f.element(&pixel, palette, steps), pixel.size());
    });
    f.ret(());
    f.compile()
}

/// Emits the loop that squares z and adds c until z leaves the circle of radius two.
fn steps_to_escape(f: &Builder, real: Value, imaginary: Value) -> Variable {
    let (x, y, steps) = (f.variable(F64, 0), f.variable(F64, 0), f.variable(I32, 0));
    f.repeat(|f| {
        let (xx, yy) = (f.mul(x, x), f.mul(y, y));
        f.break_if(f.gt(f.add(xx, yy), 4));
        f.set(y, f.fma(f.add(x, x), y, imaginary));
        f.set(x, f.add(f.sub(xx, yy), real));
        f.set(steps, f.add(steps, 1));
        f.break_if(f.eq(steps, MAX_STEPS));
    });
    steps
}

fn colour(steps: u32) -> [u8; 3] {
    let t = (f64::from(steps) / f64::from(MAX_STEPS)).sqrt();
    let u = 1.0 - t;
    [9.0 * u * t * t * t, 15.0 * u * u * t * t, 8.5 * u * u * u * t].map(|level| (255.0 * level) as u8)
}

fn main() -> Result<(), Box<dyn Error>> {
    let render = compile(&Engine::new()?)?;
    let threads = std::thread::available_parallelism()?.get();
    let mut pixels = vec![0; (WIDTH * HEIGHT * 3) as usize];
    let [alone, together] = [1, threads].map(|threads| {
        let start = Instant::now();
        // SAFETY: it writes three bytes for each pixel.
        unsafe { render.call(pixels.as_mut_ptr(), threads) };
        start.elapsed()
    });
    let speed_up = alone.div_duration_f64(together);
    println!("{alone:.1?} on one thread, {together:.1?} on {threads}: a speed-up of {speed_up:.2}");

    let path = std::env::args().nth(1).unwrap_or("mandelbrot.png".into());
    let mut encoder = png::Encoder::new(File::create(&path)?, WIDTH, HEIGHT);
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&pixels)?;
    writer.finish()?;
    println!("wrote {path}");
    Ok(())
}
